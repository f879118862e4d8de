"""Which flags a correction settles, and which it raises. In doubt, a flag stays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lvbundle.quality.coverage import coverage_flags
from lvbundle.quality.plausibility import plausibility_flags
from lvbundle.raster import label_map
from lvbundle.result import Quality, Result
from lvbundle.study import RIGHT_VENTRICLE, Flag

OF_AN_IMAGE = ("ragged_contour", "doubtful_slice", "uncertain_base", "estimated_contour")
OF_A_PHASE = ("methods_disagree",)
"""The flags that doubt what the method drew, and not the images."""
LEAST_REDRAWN = 0.1
"""The share of an image's left ventricle that must have another label. A slip, or a filter, judges nothing."""


def quality_after(
    before: Result, after: Result, mask: np.ndarray, changed: np.ndarray, raised: tuple[Flag, ...]
) -> Quality:
    """`mask` is the reader's, and `changed` [slice, phase] is where its left ventricle is not as it was."""
    assert after.edits is not None
    choices, settled = after.edits.choices, {flag.code for flag in _checked_again(before)}
    if choices.basal_slice is not None and (choices.es_basal_slice is not None or after.phases.es is None):
        settled.add("uncertain_base")
    kept = [flag for flag in before.quality.flags if flag.code not in settled]
    if changed.any() and any(flag.code in OF_AN_IMAGE + OF_A_PHASE for flag in kept):
        drawn = label_map(before.study, replace(before.contours, right_radii_mm=None))
        ends = after.phases.named.values()
        redrawn = {end: changed[:, end] & _differs(drawn[..., end], mask[..., end]) for end in ends}
        held = drawn.max(axis=(0, 1)) > 0
        kept = [flag for flag in kept if not _outdated(flag, redrawn, held)]
    return Quality.of((*kept, *raised, *_checked_again(after)))


def _differs(drawn: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """[slice], of labels [x, y, slice]."""
    left = mask * (mask != RIGHT_VENTRICLE)
    return (left != drawn).sum(axis=(0, 1)) > LEAST_REDRAWN * np.count_nonzero(left | drawn, axis=(0, 1))


def _outdated(flag: Flag, redrawn: dict[int, np.ndarray], held: np.ndarray) -> bool:
    """`redrawn` has the slices of ED and ES, and `held` [slice, phase] is where the method drew."""
    phases = list(redrawn) if flag.phase is None else [flag.phase]
    if flag.slice is None or not redrawn.keys() >= set(phases):
        return False  # The phase that took its place may have the same fault.
    if flag.code in OF_A_PHASE:
        return all(redrawn[phase][held[:, phase]].all() for phase in phases)
    return flag.code in OF_AN_IMAGE and all(redrawn[phase][flag.slice] for phase in phases)


def _checked_again(result: Result) -> Iterator[Flag]:
    """The checks that a correction can satisfy, or newly fail."""
    yield from coverage_flags(result.study, result.segmentation, result.phases)
    yield from plausibility_flags(result.study, result.contours, result.left_ventricle, result.phases)
