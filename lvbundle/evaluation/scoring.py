"""From a trial to its row. A case that fails still gets one."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lvbundle.errors import explain
from lvbundle.evaluation import overlays
from lvbundle.evaluation.long_axis import landmark_scores
from lvbundle.evaluation.overlap import OVERLAPS, overlap_scores
from lvbundle.evaluation.predictors import Predictor
from lvbundle.evaluation.trial import LongAxisPicture, Person, Row, Scan, Trial, Unscorable
from lvbundle.evaluation.volumes import (
    from_labels,
    measure_scores,
    predicted_measures,
    reference_measures,
    with_ends_named,
)
from lvbundle.evaluation.whole_cycle import cycle_scores, mitral_scores
from lvbundle.io.corrections import MODEL
from lvbundle.io.label_values import STRUCTURES
from lvbundle.io.reference_file import SEXES

OVERLAP_COLUMNS = tuple(f"{prefix}{metric}_" for prefix in ("", "image_") for metric in OVERLAPS)


@dataclass(frozen=True)
class Scored:
    row: Row
    structures: frozenset[str] = frozenset()
    """Those that the prediction has."""
    overlay: Callable[[], bytes] | None = None
    """Draws it as a PNG. It holds the images, so do not keep many."""


def score(trial: Trial, predictor: Predictor) -> Scored:
    try:
        loaded = trial.load()
        if not isinstance(loaded, LongAxisPicture):
            return _score_scans(trial, with_ends_named(loaded), predictor)
        scores, points_mm = landmark_scores(loaded, predictor.networks)
        row = Row(trial.name, "ok", trial.person, scores)
        return Scored(row, overlay=partial(overlays.of_picture, row, loaded, points_mm))
    except Unscorable as error:
        return Scored(Row(trial.name, "unscored", trial.person, message=str(error)))
    except Exception as error:
        scores = measure_scores({}, trial.measures)
        return Scored(Row(trial.name, "failed", trial.person, scores, message=explain(error, trial.name)))


def _score_scans(trial: Trial, scans: list[Scan], predictor: Predictor) -> Scored:
    """A scan that fails is scored as an empty mask."""
    predictions, failures = [], []
    for scan in scans:
        try:
            predictions.append(predictor(scan))
        except Unscorable:
            raise
        except Exception as error:
            failures.append(explain(error, trial.name))
            predictions.append(from_labels(np.zeros((*scan.study.grid.shape, scan.study.phases), np.uint8), scan.study))
    found = predicted_measures(scans, predictions)
    if trial.measures and not (found or failures):
        raise Unscorable("Only one phase is segmented, which is not known to be ED or ES; give both, or the cine.")
    scores = measure_scores(found, trial.measures or reference_measures(scans))
    scores |= overlap_scores(scans, predictions)
    for name in dict.fromkeys(name for each in predictions for name in each.scores):
        scores[name] = float(np.mean([each.scores[name] for each in predictions if name in each.scores]))
    if not failures:
        scores |= cycle_scores(scans[0], predictions[0]) | mitral_scores(scans[0], predictions[0])

    flags, subject = [flag for each in predictions for flag in each.flags], scans[0].study.subject
    labellers = {drawn.labelled_by for scan in scans for drawn in scan.drawn}
    row = Row(
        case=trial.name,
        status="failed" if failures else "review" if flags else "ok",
        person=trial.person.filled_from(Person(None, subject.age_years, SEXES.get(str(subject.sex).casefold()))),
        scores=scores,
        flags=" ".join(dict.fromkeys(flag.code for flag in flags)),
        message=" ".join(dict.fromkeys([*failures, *(flag.message for flag in flags)])),
        labelled_by=MODEL if MODEL in labellers else max(labellers, default=""),
        edited=any(each.readers_ends for each in predictions),
    )
    drawn = frozenset(
        name for name, label in STRUCTURES.items() for each in predictions if (each.labels == label).any()
    )
    return Scored(row, drawn, partial(overlays.of_scans, row, scans, predictions))


def as_a_cohort(rows: Sequence[Row], structures: Collection[str]) -> list[Row]:
    """Leave out a structure that the method never draws, and give a study that could not be read no overlap."""
    never = STRUCTURES.keys() - {"cavity", *structures}
    rows = [
        replace(row, scores={k: v for k, v in row.scores.items() if never.isdisjoint(k.split("_"))}) for row in rows
    ]
    zeros = {name: 0.0 for row in rows for name in row.scores if name.startswith(OVERLAP_COLUMNS)}
    unread = [row.status == "failed" and zeros.keys().isdisjoint(row.scores) for row in rows]
    return [
        replace(row, scores={**row.scores, **zeros}) if lost else row for row, lost in zip(rows, unread, strict=True)
    ]


def badness(row: Row) -> tuple[bool, float]:
    """Failures are worst; then the least overlap, or else the largest error of volume or of a point."""
    if "dice_cavity" in row.scores:
        return row.status == "failed", -row.scores["dice_cavity"]
    names = [name for name in row.scores if name.endswith(("v_ml_error_percent", "_error_mm"))]
    return row.status == "failed", max((abs(row.scores[name]) for name in names), default=0)
