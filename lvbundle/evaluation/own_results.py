"""This product's results, as references or as the masks to score.

A phase beside a corrected one still has the fault that was mended, so it must not pass for ED or ES.
"""

from pathlib import Path

from lvbundle.errors import InputError
from lvbundle.evaluation.trial import Drawn
from lvbundle.io.case_files import CONTOURS, IMAGE, MASK
from lvbundle.io.corrections import Corrections, is_untouched
from lvbundle.io.label_values import LabelValues
from lvbundle.io.masks import read_mask
from lvbundle.io.stored_case import read_case, read_results
from lvbundle.result import Phases
from lvbundle.study import Study


def corrected_reference(folder: Path, values: LabelValues, study: Study) -> tuple[Drawn, ...]:
    """The corrected phases, with the case's ED and ES."""
    if not (corrections := _corrections(folder, values)):
        raise InputError(f"Nobody has corrected the mask in {folder}, so it is no reference; leave the case out.")
    phases = corrections.labels(with_ends=True)
    ends = corrections.ends(phases)
    names = {phase: name.casefold() for name, phase in ends.items()} if len(ends) == 2 else {}
    mask = read_mask(folder / MASK, study.grid, study.phases, values)
    return tuple(
        Drawn(phase, mask[..., phase], names.get(phase, ""), labelled_by=corrections.labelled_by(phase))
        for phase in phases
    )


def readers_ends(folder: Path, values: LabelValues) -> dict[str, int]:
    """Empty unless a reader has worked on the case."""
    if (results := read_results(folder)).get("edited"):
        return Phases(**results["phases"]).named
    corrections = _corrections(folder, values) if (folder / CONTOURS).exists() else None
    return corrections.ends(corrections.labels(with_ends=True)) if corrections else {}


def _corrections(folder: Path, values: LabelValues) -> Corrections | None:
    if is_untouched(folder):
        return None
    # Older results lack their images, of which only the grid is needed.
    case = read_case(folder, folder / (IMAGE if (folder / IMAGE).exists() else MASK))
    study = case.result.study
    corrections = Corrections(case, read_mask(folder / MASK, study.grid, study.phases, values))
    return corrections if corrections.phases else None
