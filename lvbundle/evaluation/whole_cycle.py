"""Scores that need every phase: the choice of ED and ES, the mitral centre, and what no beating heart shows."""

import numpy as np
from scipy import ndimage

from lvbundle.cycle import LEAST_PHASES
from lvbundle.errors import InputError
from lvbundle.evaluation.trial import Prediction, Scan, Scores, Unscorable
from lvbundle.io.label_values import STRUCTURES


def cycle_scores(scan: Scan, prediction: Prediction) -> Scores:
    curve_ml, periodic, count = prediction.curve_ml, scan.study.periodic, scan.study.phases
    if count < LEAST_PHASES or not np.ptp(curve_ml) > 0:
        return {}
    chosen = prediction.ends
    scores: Scores = {
        f"phase_error_{drawn.name}": (chosen[drawn.name] - drawn.phase + count // 2) % count - count // 2
        for drawn in scan.drawn
        if drawn.name
    }
    bends = np.diff(np.pad(curve_ml, int(periodic), mode="wrap"), 2)
    scores["sharpest_bend_percent"] = float(100 * np.abs(bends).max() / np.ptp(curve_ml))
    return scores | shape_faults(prediction.labels)


def shape_faults(labels: np.ndarray) -> Scores:
    """Images in which a structure falls into pieces, and slices in which one comes and goes more than once."""
    labels = labels[ndimage.find_objects(labels.any(axis=(2, 3)).astype(np.uint8))[0]]
    regions = np.array([labels == label for label in STRUCTURES.values()]).transpose(0, 3, 4, 1, 2)
    shown = regions.any(axis=(3, 4))
    return {
        "islands": sum(ndimage.label(image, np.ones((3, 3)))[1] > 1 for image in regions[shown]),
        "flickering_slices": int(((shown != np.roll(shown, 1, axis=2)).sum(axis=2) > 2).sum()),
    }


def mitral_scores(scan: Scan, prediction: Prediction) -> Scores:
    if not scan.mitral_centres_mm:
        return {}
    if not all(phase in range(scan.study.phases) for phase in scan.mitral_centres_mm):
        raise Unscorable(f"The reference has frames that the study lacks; count from 0 to {scan.study.phases - 1}.")
    if prediction.mitral_centres_mm is None:
        raise InputError("No mitral centre was found; that needs our own method, and usable long axes.")
    offsets_mm = prediction.mitral_centres_mm[list(scan.mitral_centres_mm)] - list(scan.mitral_centres_mm.values())
    return {"mitral_centre_error_mm": float(np.linalg.norm(offsets_mm, axis=1).mean())}
