"""How well masks agree: as volumes, and image by image from apex to base (T16)."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from monai.metrics import compute_dice, compute_hausdorff_distance, compute_iou
from monai.metrics.utils import get_surface_distance
from nibabel.affines import voxel_sizes
from scipy.ndimage import binary_erosion, find_objects

from lvbundle.evaluation.trial import Drawn, Prediction, Scan, Scores
from lvbundle.io.label_order import IN_PLANE
from lvbundle.io.label_values import STRUCTURES
from lvbundle.regression import RegressionSettings
from lvbundle.study import CAVITY, MYOCARDIUM

REGIONS = ("apex", "mid", "base")
OVERLAPS: dict[str, Callable[..., torch.Tensor]] = {"dice": compute_dice, "jaccard": compute_iou}
IMAGE_METRICS = (*OVERLAPS, "mhd_mm")
FAR_MM = 1e5
"""Images set this far apart can be searched all at once, and each point's nearest is still in its own."""


def _extent(labels: np.ndarray) -> tuple[int, int]:
    """The slices of the apex and the base. The ventricle tapers towards its apex."""
    areas = ((labels == CAVITY) | (labels == MYOCARDIUM)).sum(axis=(0, 1))
    first, last = np.flatnonzero(areas)[[0, -1]].tolist()
    return (last, first) if np.average(range(len(areas)), weights=areas) <= (first + last) / 2 else (first, last)


def regions_of(labels: np.ndarray) -> np.ndarray:
    """[slice]: an index into REGIONS, by Tan's fractions of the reference's length. An end slice is never mid."""
    (apex, base), settings = _extent(labels), RegressionSettings
    steps = (np.arange(labels.shape[2]) - apex) * (1 if base >= apex else -1)
    fractions = (steps + 0.5) / (abs(base - apex) + 1)
    apical, basal = fractions < settings.apical_below, fractions > settings.basal_above
    return np.select([apical | (steps <= 0), basal | (steps >= abs(base - apex))], [0, 2], 1)


def mean_of(name: str, values: Sequence[float] | np.ndarray) -> Scores:
    """Of the values that are defined, if any are."""
    defined = np.asarray(values, float)[np.isfinite(values)]
    return {name: float(defined.mean())} if len(defined) else {}


def by_region(name: str, values: np.ndarray, regions: np.ndarray) -> Scores:
    scores = mean_of(name, values)
    for number, region in enumerate(REGIONS):
        scores |= mean_of(f"{name}_{region}", values[regions == number])
    return scores


def overlap_scores(scans: Sequence[Scan], predictions: Sequence[Prediction]) -> Scores:
    scores: Scores = {}
    for structure, label in STRUCTURES.items():
        volumes, images, extra = defaultdict(list), [], 0
        for number, drawn, found, reference in _pairs(scans, predictions, label):
            spacing_mm = voxel_sizes(scans[number].study.grid.affine)
            for metric, value in _volume_metrics(found, reference, spacing_mm).items():
                for name in {f"{metric}_{structure}", f"{metric}_{structure}_{drawn.name}".rstrip("_")}:
                    volumes[name].append(value)
            outlined = np.flatnonzero(reference.any(axis=(0, 1)))
            values = _image_metrics(found[..., outlined], reference[..., outlined], spacing_mm[:2])
            places = np.full(len(outlined), number), outlined, regions_of(drawn.labels)[outlined]
            images.append(np.column_stack([*places, values]))
            extra += int((found.any(axis=(0, 1)) & ~reference.any(axis=(0, 1))).sum())
        if images:
            for name in sorted(volumes):
                scores |= mean_of(name, volumes[name])
            scores |= _image_scores(structure, np.concatenate(images)) | {f"extra_images_{structure}": extra}
    for scan, prediction in zip(scans, predictions, strict=True):
        for drawn in (drawn for drawn in scan.drawn if drawn.name):
            scores |= _end_slices(drawn, prediction.labels[..., drawn.phase])
    return scores


def _pairs(
    scans: Sequence[Scan], predictions: Sequence[Prediction], label: int
) -> Iterator[tuple[int, Drawn, np.ndarray, np.ndarray]]:
    """For each phase that the reference has the label in: the scan, and both regions, cropped in plane for speed."""
    for number, (scan, prediction) in enumerate(zip(scans, predictions, strict=True)):
        for drawn in scan.drawn:
            both = (np.stack([prediction.labels[..., drawn.phase], drawn.labels]) == label) & drawn.known(label)
            if both[1].any():
                x, y = find_objects(both.any(axis=(0, 3)).astype(np.uint8))[0]
                yield number, drawn, both[0, x, y], both[1, x, y]


def _volume_metrics(found: np.ndarray, reference: np.ndarray, spacing_mm: np.ndarray) -> Scores:
    ours, theirs = (torch.tensor(each[None, None], dtype=torch.float32) for each in (found, reference))
    scores = {name: float(metric(ours, theirs)) for name, metric in OVERLAPS.items()}
    if found.any():
        distance = compute_hausdorff_distance(
            ours, theirs, include_background=True, percentile=95, spacing=spacing_mm.tolist()
        )
        scores["hd95_mm"] = float(distance)
    return scores


def _image_metrics(found: np.ndarray, reference: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """[slice, IMAGE_METRICS]"""
    images = [np.moveaxis(each, 2, 0) for each in (found, reference)]
    pair = [torch.tensor(each[:, None], dtype=torch.float32) for each in images]
    distances_mm = modified_hausdorff_mm(images[0], images[1], pixel_mm)
    return np.column_stack([*(metric(*pair).numpy() for metric in OVERLAPS.values()), distances_mm])


def modified_hausdorff_mm(found: np.ndarray, reference: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """Dubuisson and Jain's, for each of [image, x, y]: the larger of the two mean distances between the outlines.

    NaN where either has none.
    """
    both = found.any(axis=(1, 2)) & reference.any(axis=(1, 2))
    edges = [each[both] & ~binary_erosion(each[both], IN_PLANE) for each in (found, reference)]
    distances_mm = np.full(len(found), np.nan)
    for one, other in (edges, edges[::-1]) if both.any() else ():
        images, apart_mm = one.nonzero()[0], get_surface_distance(one, other, spacing=[FAR_MM, *pixel_mm.tolist()])
        distances_mm[both] = np.fmax(distances_mm[both], np.bincount(images, apart_mm) / np.bincount(images))
    return distances_mm


def _image_scores(structure: str, images: np.ndarray) -> Scores:
    """`images` has a row for each: its scan, slice and region, then IMAGE_METRICS."""
    outlined, scores = np.isfinite(images[:, -1]), Scores()
    # A slice that is missed in every phase would pass for a steady one.
    slices = [outlined & (images[:, :2] == place).all(axis=1) for place in np.unique(images[:, :2], axis=0)]
    for metric, values in zip(IMAGE_METRICS, images[:, 3:].T, strict=True):
        name = f"image_{metric}_{structure}"
        spreads = [values[phases].std(ddof=1) for phases in slices if phases.sum() > 1]
        scores |= by_region(name, values, images[:, 2]) | mean_of(f"phase_sd_{metric}_{structure}", spreads)
    return scores | {f"images_{structure}": len(images), f"missed_images_{structure}": int((~outlined).sum())}


def _end_slices(drawn: Drawn, found: np.ndarray) -> Scores:
    """By how many slices the cavity runs on past the reference's."""
    ours, theirs = (np.flatnonzero((labels == CAVITY).any(axis=(0, 1))).tolist() for labels in (found, drawn.labels))
    if not ours:
        return {}
    apex, base = _extent(drawn.labels)
    beyond = (theirs[0] - ours[0], ours[-1] - theirs[-1])[:: 1 if apex < base else -1]
    return {f"{end}_slices_error_{drawn.name}": count for end, count in zip(("apex", "base"), beyond, strict=True)}
