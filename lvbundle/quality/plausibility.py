"""Whether a heart could give these numbers."""

from collections.abc import Iterator

import numpy as np

from lvbundle.measure import sum_discs
from lvbundle.result import ENDO, EPI, Contours, LeftVentricle, Phases, area_mm2
from lvbundle.study import Flag, Study

MYOCARDIAL_RATIO = (0.8, 1.45)
"""ES over ED. Muscle keeps its volume, but at ES the trabeculae close up and count as wall."""
PLAUSIBLE_EF_PERCENT = (5.0, 88.0)
PLAUSIBLE_MASS_G_PER_ML = (0.25, 3.0)
PLAUSIBLE_VOLUME_ML = (2.0, 700.0)
"""From a newborn's to the most dilated."""
MOST_SWELLING = 0.2
MOST_BACKTRACK = 0.15
"""The share of the stroke that the curve may move the wrong way in all, while it empties and fills."""


def plausibility_flags(study: Study, contours: Contours, measures: LeftVentricle, phases: Phases) -> Iterator[Flag]:
    curve_ml, ed = np.array(measures.volume_curve_ml), phases.ed or 0
    if not PLAUSIBLE_VOLUME_ML[0] <= curve_ml[ed] <= PLAUSIBLE_VOLUME_ML[1]:
        cause = "the pixel spacing or the slice distance may be wrong"
        yield Flag(
            "implausible_volume", f"A cavity of {curve_ml[ed]:.1f} mL in phase {ed} is unlikely; {cause}.", phase=ed
        )
    if (
        not PLAUSIBLE_MASS_G_PER_ML[0] * curve_ml[ed]
        <= measures.mass_g
        <= (np.inf if phases.ed is None else PLAUSIBLE_MASS_G_PER_ML[1] * curve_ml[ed])
    ):
        yield Flag(
            "implausible_mass",
            f"A mass of {measures.mass_g:.0f} g is unlikely beside a cavity of {curve_ml[ed]:.0f} mL in phase {ed}; "
            "the wall may be outlined wrongly.",
            phase=ed,
        )
    if measures.ef_percent is None or phases.es is None:
        if study.phases > 1:
            yield Flag("implausible_ef", "Every phase has the same volume; the frames may be copies of one another.")
        return
    if not PLAUSIBLE_EF_PERCENT[0] <= measures.ef_percent <= PLAUSIBLE_EF_PERCENT[1]:
        cause = "the cavity may be lost at ES" if measures.ef_percent > 50 else "the phases may not span a heartbeat"
        yield Flag(
            "implausible_ef",
            f"An EF of {measures.ef_percent:.0f}% from phase {ed} to phase {phases.es} is unlikely; {cause}.",
            phase=phases.es,
        )
    areas = area_mm2(contours.radii_mm)
    wall = sum_discs(areas[..., EPI] - areas[..., ENDO], contours, study, None)
    ratio = wall[phases.es] / max(wall[ed], 1e-9)
    if not MYOCARDIAL_RATIO[0] <= ratio <= MYOCARDIAL_RATIO[1]:
        yield Flag(
            "myocardium_not_conserved",
            f"The myocardium in phase {phases.es} is {ratio:.0%} of that in phase {ed}; "
            "a contour or the basal slice may be wrong.",
            phase=phases.es,
        )
    swelling = swellings(contours, ed, phases.es)
    if swelling.max() > MOST_SWELLING:
        number = study.slice_number(int(swelling.argmax()))
        message = f"The cavity in slice {number} is much larger at ES than at ED; its phases may be out of step."
        yield Flag("slice_out_of_step", message, number, phases.es)
    wrong_way = backtracks(curve_ml, study.periodic)
    if wrong_way.sum() > MOST_BACKTRACK:
        yield Flag(
            "jagged_curve",
            f"The volume curve turns back on itself, most of all into phase {wrong_way.argmax()}; "
            "the cause may be arrhythmia, phases out of order, or a wrong contour.",
            phase=int(wrong_way.argmax()),
        )


def swellings(contours: Contours, ed: int, es: int) -> np.ndarray:
    """[slice]: how much the cavity grows from ED to ES, as a share of the widest."""
    areas = area_mm2(contours.radii_mm[:, [ed, es], ENDO]) * contours.drawn[:, [ed, es]]
    return (areas[:, 1] - areas[:, 0]) * contours.drawn[:, ed] / max(areas.max(), 1e-9)


def backtracks(curve_ml: np.ndarray, periodic: bool) -> np.ndarray:
    """[phase]: how far the step into each goes against one emptying and one filling, as a share of the stroke."""
    count, fullest = len(curve_ml), curve_ml.argmax()
    emptying = (np.arange(count) - fullest - 1) % count < (curve_ml.argmin() - fullest) % count
    steps_ml = (curve_ml - np.roll(curve_ml, 1)) * np.where(emptying, 1, -1)
    steps_ml[0] *= periodic
    return steps_ml.clip(min=0) / max(np.ptp(curve_ml), 1e-9)
