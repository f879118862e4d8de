"""A result, measured again after a reader has corrected its mask or chosen its phases and basal slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lvbundle.editing.basal_slice import with_basal_slices
from lvbundle.editing.flags import quality_after
from lvbundle.editing.outlines import redrawn
from lvbundle.errors import InputError
from lvbundle.measure import VOLUME_RULES, measure
from lvbundle.raster import label_map
from lvbundle.result import EPI, Choices, Contours, Edits, Phases, Result, area_mm2
from lvbundle.study import RIGHT_VENTRICLE


@dataclass(frozen=True, eq=False)
class Correction:
    mask: np.ndarray
    """[x, y, slice, phase], on the study's grid."""
    changed: np.ndarray
    """[slice, phase, left or right ventricle] of that grid: what differs from the mask that was last measured."""
    choices: Choices


def corrected(result: Result, correction: Correction) -> tuple[Result, np.ndarray]:
    """The new result and its mask. Images that were not touched keep their sub-pixel contours."""
    study, earlier = result.study, result.edits or Edits(result.left_ventricle)
    left_changed, right_changed = np.moveaxis(correction.changed, -1, 0)
    drawn = redrawn(study, result.contours, correction.mask, correction.changed)
    choices = _still_drawn(earlier.choices, result, drawn).updated(correction.choices)
    landmarks = result.segmentation.trusted_landmarks
    rule = VOLUME_RULES[result.provenance.volume_rule]
    curve_ml = np.array(measure(study, drawn, landmarks, rule)[0].volume_curve_ml)
    phases = _ends(curve_ml, result.phases, np.flatnonzero(left_changed.any(axis=0)), choices)

    anew = phases != result.phases or replace(correction.choices, ed=None, es=None) != Choices()
    contours, notes = with_basal_slices(study, drawn, phases, landmarks, choices if anew else Choices())
    mask, recounted = correction.mask, np.zeros_like(left_changed)
    recounted[list(study.grid.slice_indices)] = contours.shares != drawn.shares
    if recounted.any():
        left = label_map(study, replace(contours, right_radii_mm=None))
        mask = np.where(recounted, np.where(left > 0, left, mask * (mask == RIGHT_VENTRICLE)), mask)

    measures, phases = measure(study, contours, landmarks, rule, phases)
    if measures.sv_ml is not None and measures.sv_ml <= 0:
        raise InputError(
            f"The cavity is no larger at ED (phase {phases.ed}) than at ES (phase {phases.es}); "
            "check both, counting from 0."
        )
    edits = Edits(
        earlier.automatic,
        choices,
        _with_images(earlier.images, left_changed | right_changed),
        _with_images(earlier.right_images, right_changed),
        (*earlier.part_slices, *_part_slices(result, drawn)),
    )
    after = replace(
        result,
        left_ventricle=measures,
        phases=phases,
        contours=contours,
        mitral_plane=result.mitral_plane and replace(result.mitral_plane, with_plane=None, without_plane=None),
        edits=edits,
    )
    return replace(after, quality=quality_after(result, after, correction.mask, left_changed, notes)), mask


def _still_drawn(choices: Choices, result: Result, drawn: Contours) -> Choices:
    """An earlier basal slice lapses once the mask is drawn to another."""
    for name, phase in zip(("basal_slice", "es_basal_slice"), result.phases.named.values(), strict=False):
        if getattr(choices, name) not in map(
            result.study.slice_number, np.flatnonzero(drawn.shares[:, phase])[[0, -1]]
        ):
            choices = replace(choices, **{name: None})
    return choices


def _with_images(earlier: tuple[tuple[int, int], ...], changed: np.ndarray) -> tuple[tuple[int, int], ...]:
    return tuple(sorted({*earlier, *((index, phase) for index, phase in np.argwhere(changed).tolist())}))


def _part_slices(result: Result, drawn: Contours) -> Iterator[tuple[int, int, float]]:
    """The mask shows only the counted part of a basal slice. Touched up, it still stands for no more than that."""
    before = result.contours
    for index, phase in np.argwhere((before.shares % 1 > 0) & (drawn.shares == 1)).tolist():
        share = area_mm2(drawn.radii_mm[index, phase, EPI]) / area_mm2(before.radii_mm[index, phase, EPI])
        if share < 1:
            yield result.study.slice_number(index), phase, round(float(share), 3)


def _ends(curve_ml: np.ndarray, before: Phases, edited: np.ndarray, choices: Choices) -> Phases:
    """A phase that nobody corrected cannot become ED or ES: it still has the fault that was mended beside it."""
    choices.check(len(curve_ml))
    phases = np.union1d(list(before.named.values()), edited)
    ed = int(phases[curve_ml[phases].argmax()]) if choices.ed is None else choices.ed
    es = int(phases[curve_ml[phases].argmin()]) if choices.es is None else choices.es
    if ed == es and (choices.ed, choices.es) != (None, None):
        raise InputError(f"Phase {ed} would be both ED and ES; choose both.")
    return Phases(None, None) if ed == es else Phases(ed, es)
