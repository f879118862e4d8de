"""Labels, slice by slice, in order of their disagreement with the model (D6)."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from lvbundle.errors import explain
from lvbundle.evaluation import overlays
from lvbundle.evaluation.datalists import datalist_trials
from lvbundle.evaluation.evaluator import overlay_name
from lvbundle.evaluation.predictors import from_result
from lvbundle.evaluation.trial import Drawn, LongAxisPicture, Row, Trial
from lvbundle.evaluation.volumes import with_ends_named
from lvbundle.io.label_order import OUR_ORDER, anatomical_order
from lvbundle.io.label_values import STRUCTURES, LabelValues
from lvbundle.io.output_folder import OutputFolder
from lvbundle.io.summary import as_csv
from lvbundle.pipeline import Pipeline
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

RANKING = "labels.csv"
NAMED_SLICES = 3
"""In an overlay's heading."""
PRINTED_SLICES = 10


@dataclass(frozen=True)
class RankedSlice:
    subject: str
    phase: str = ""
    slice: int | None = None
    """In the label's file, from 0."""
    disagreement_percent: float | None = None
    """The area that is labelled differently, against the largest labelled area of any slice in that phase."""
    note: str = ""
    overlay: str = ""

    @property
    def badness(self) -> float:
        """A subject that could not be compared at all is worst."""
        return np.inf if self.disagreement_percent is None else self.disagreement_percent

    def __str__(self) -> str:
        place = f"{self.phase} slice {self.slice}: {self.disagreement_percent}%" if self.slice is not None else ""
        return f"{place} {self.note}".strip()


class _Unchecked(LabelValues):
    """A mask with its labels mixed up is to be ranked and drawn, not refused."""

    def _fault(self, images: np.ndarray) -> None:
        return None


def rank_labels(
    datalist: Path, pipeline: Pipeline, output: OutputFolder, *, split: str, labels: str | None, drawn_count: int
) -> None:
    trials = datalist_trials(datalist, split, _Unchecked.of(labels, "--reference-labels"))
    output.prepare()
    rows: list[RankedSlice] = []
    worst: list[tuple[RankedSlice, Callable[[], bytes]]] = []
    for trial in tqdm(trials, disable=None, leave=False, unit="subject"):
        try:
            slices, draw = _compare(trial, pipeline)
        except Exception as error:
            slices, draw = [RankedSlice(trial.name, note=explain(error, trial.name))], None
        rows += slices
        if draw:
            worst = sorted([*worst, (slices[0], draw)], key=lambda each: -each[0].badness)[:drawn_count]
    names = {row.subject: overlay_name(place, row.subject) for place, (row, _) in enumerate(worst, 1)}
    rows = [replace(row, overlay=names.get(row.subject, "")) for row in sorted(rows, key=lambda row: -row.badness)]
    table = as_csv([field.name for field in fields(RankedSlice)], map(astuple, rows))
    output.write_files({RANKING: table, **{names[row.subject]: draw() for row, draw in worst}})
    for row in rows[:PRINTED_SLICES]:
        print(row.subject, row)
    print(f"All {len(rows)} rows are in {output.path / RANKING}. Either side may be the wrong one: see the overlays.")


def _compare(trial: Trial, pipeline: Pipeline) -> tuple[list[RankedSlice], Callable[[], bytes] | None]:
    """Its slices, the worst first, and a way to draw them. Long-axis pictures are passed over."""
    loaded = trial.load()
    if isinstance(loaded, LongAxisPicture):
        return [], None
    scans = with_ends_named(loaded)
    predictions = [from_result(pipeline(scan.study)) for scan in scans]
    slices = [
        each
        for scan, prediction in zip(scans, predictions, strict=True)
        for drawn in scan.drawn
        for each in _slices(trial.name, drawn, prediction.labels[..., drawn.phase])
    ]
    slices.sort(key=lambda each: -each.badness)
    heading = Row(trial.name, "review", message="    ".join(map(str, slices[:NAMED_SLICES])))
    return slices, partial(overlays.of_scans, heading, scans, predictions)


def _slices(subject: str, drawn: Drawn, found: np.ndarray) -> Iterator[RankedSlice]:
    """Areas, not Dice: by Dice the tiny slices at the apex would fill the top of the list."""
    labels = drawn.labels
    known = {label: drawn.known(label) for label in STRUCTURES.values()}
    differs = {label: ((labels == label) != (found == label)) & slices for label, slices in known.items()}
    largest = np.count_nonzero(labels, axis=(0, 1)).max()
    for index, count in enumerate(np.any(list(differs.values()), axis=0).sum(axis=(0, 1))):
        if count or labels[..., index].any():
            mostly_right = 2 * differs[RIGHT_VENTRICLE][..., index].sum() > count
            note = _note(labels[..., index], found[..., index], mostly_right)
            phase = drawn.name.upper() or str(drawn.phase)
            yield RankedSlice(subject, phase, index, round(float(100 * count / largest), 1), note)


def _note(labels: np.ndarray, found: np.ndarray, mostly_right: bool) -> str:
    labelled, seen = (np.isin(each, (CAVITY, MYOCARDIUM)).any() for each in (labels, found))
    if labelled != seen:
        return f"Only the {'label' if labelled else 'model'} has a left ventricle."
    if anatomical_order(labels[None]) not in (None, OUR_ORDER):
        return "Its labels seem swapped."
    return "Mostly the right ventricle." if mostly_right else ""
