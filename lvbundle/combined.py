"""The default: the U-Nets, with the regression networks as a second opinion at ED and ES."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from lvbundle.refine.outlines import Outlines
from lvbundle.regression.locate import Survey
from lvbundle.regression.presence import appearances, slice_logits
from lvbundle.result import ENDO, EPI, area_mm2
from lvbundle.study import Flag, Study
from lvbundle.unet import UNetMethod
from lvbundle.unet.frame import HeartFrame
from lvbundle.unet.stack_model import StackModel

POLAR_WEIGHT = 0.4
"""MB's say in a contour on which the two methods agree."""
AGREEMENT_MM = 3.0
"""In the zoomed frame. Farther apart on average, the wall is no plain ring, and MB's say fades."""
COLLAPSED_AREA = (0.6, 0.9)
"""An outline has collapsed wholly, or not at all, at these shares of the area that it should have."""
LEAST_OVERLAP = 0.85
"""Of the two methods' cavities, as a Dice coefficient."""
MOST_LOGIT = 4.5
"""The regression method alone cannot quite outvote a U-Net that is sure."""


class CombinedMethod(UNetMethod):
    """Both methods vote on which slices are ventricle, and the contours are their weighted mean."""

    one_look_may_do = True
    """MB steadies the contours, as the mirror images otherwise would."""

    def _judged(
        self, study: Study, found: Outlines, stack: StackModel, frame: HeartFrame, ends: list[int], survey: Survey
    ) -> tuple[Outlines, tuple[Flag, ...]]:
        found, _ = super()._judged(study, found, stack, frame, ends, survey)
        looks = appearances(stack.slices, dict(enumerate(found.centres_mm)), ends, survey.zoom)
        logits = slice_logits(looks, survey.fractions(study)).T.clip(-MOST_LOGIT, MOST_LOGIT)
        polar_mm = np.array([look.radii_mm for look in looks.values()])
        changes_mm = polar_mm - found.radii_mm
        agreement = np.exp(-np.square(np.abs(changes_mm).mean(axis=(2, 3)) * survey.zoom / AGREEMENT_MM))
        # MB's contour stands in where it sees a ventricle, and the U-Net hardly does or its outline has collapsed.
        stand_in = expit(2 * logits) * np.maximum(expit(-2 * found.logits), _collapsed(found.radii_mm, polar_mm))
        weights = np.maximum(POLAR_WEIGHT * agreement, stand_in)[..., None, None]
        mixed = replace(found, radii_mm=found.radii_mm + weights * changes_mm, logits=(found.logits + logits) / 2)
        return mixed, tuple(_disagreements(study, found.radii_mm, polar_mm, mixed.logits > 0, ends))


def _disagreements(
    study: Study, radii_mm: np.ndarray, polar_mm: np.ndarray, present: np.ndarray, ends: list[int]
) -> Iterator[Flag]:
    cavities_mm = [each[:, :, ENDO] for each in (radii_mm, polar_mm)]
    one, other, both = (area_mm2(each) * present for each in (*cavities_mm, np.minimum(*cavities_mm)))
    apart = one + other - 2 * both
    for end, phase in enumerate(dict.fromkeys(ends)):
        overlap = 1 - apart[:, end].sum() / max((one + other)[:, end].sum(), 1e-9)
        if overlap < LEAST_OVERLAP:
            number = study.slice_number(apart[:, end].argmax())
            cause = "the anatomy may be unusual, or the wrong chamber outlined"
            yield Flag(
                "methods_disagree",
                f"In phase {phase} the two methods' cavities overlap by {overlap:.0%}, and differ most in slice "
                f"{number}; {cause}.",
                number,
                phase,
            )


def _collapsed(radii_mm: np.ndarray, polar_mm: np.ndarray) -> np.ndarray:
    """[slice, phase], from 0 to 1: how far an outline is smaller than MB's and than those of both its neighbours."""
    areas = area_mm2(radii_mm[:, :, EPI])
    beside = np.pad(areas, [(1, 1), (0, 0)])
    least = np.min([beside[:-2], beside[2:], area_mm2(polar_mm[:, :, EPI])], axis=0)
    return np.interp((areas + 1) / (least + 1), COLLAPSED_AREA, (1, 0))
