"""Reasons to review a result that hold for any method."""

from collections.abc import Iterator

import numpy as np

from lvbundle.measure import slab_edges_mm, sum_discs
from lvbundle.result import ENDO, EPI, LeftVentricle, Phases, Quality, Segmentation, area_mm2
from lvbundle.study import Flag, Study

FAR_APART_MM = 12.5
OPEN_END_AREA = 0.5
"""A cavity whose first and last slices both have over this share of its widest area has lost its apex."""
LEAST_LENGTH = 1.0
"""In cavity diameters. Under 2% of ACDC's training subjects are shorter."""
UNCOVERED_AXIS = {"base": 0.12, "apex": 0.25}
"""The share of the long axis that may lie beyond the stack. The base has half a slice of leeway in it."""
BEYOND_PLANE = 0.035
"""The same for a mitral plane, which has been aligned with the stack; about 3% of EDV is then missing."""
MOST_AT_EDGE = 0.05
"""The share of the epicardium that may run along the image's edge, or beyond."""
MYOCARDIAL_RATIO = (0.7, 1.4)
"""ES over ED. Muscle keeps its volume."""
PLAUSIBLE_EF_PERCENT = (5.0, 88.0)
PLAUSIBLE_MASS_G_PER_ML = (0.25, 3.0)


def check(study: Study, segmentation: Segmentation, measures: LeftVentricle, phases: Phases) -> Quality:
    flags = (
        *study.flags,
        *segmentation.flags,
        *_coverage(study, segmentation, phases.ed or 0),
        *_image_edge(study, segmentation, phases.ed or 0),
        *_plausibility(study, segmentation, measures, phases),
    )
    return Quality("review" if flags else "ok", flags)


def _coverage(study: Study, segmentation: Segmentation, phase: int) -> Iterator[Flag]:
    if not study.periodic:
        yield Flag("open_cycle", "The cine skips part of the heartbeat, as prospective gating does; EDV may read low.")
    if study.slice_distance_mm > FAR_APART_MM:
        yield Flag(
            "slices_far_apart", f"The slices are {study.slice_distance_mm:.1f} mm apart, so the volumes are coarse."
        )
    contours, landmarks = segmentation.contours, segmentation.trusted_landmarks
    drawn = np.flatnonzero(contours.drawn[:, phase])
    areas = area_mm2(contours.radii_mm[drawn, phase, ENDO])
    uncovered = ["apex"] if areas[[0, -1]].min() > OPEN_END_AREA * areas.max() else []
    if landmarks is None:
        length_mm = np.diff(slab_edges_mm(study))[drawn].sum()
        base_at_edge = drawn[0] == 0 if areas[0] > areas[-1] else drawn[-1] == len(study.short_axis) - 1
        if base_at_edge and not uncovered and length_mm < LEAST_LENGTH * 2 * np.sqrt(areas.max() / np.pi):
            uncovered.append("base")
    else:
        ends = {"base": landmarks.mitral_centre_mm[phase], "apex": landmarks.apex_mm[phase]}
        low, high = slab_edges_mm(study)[[0, -1]]
        length = np.linalg.norm(ends["base"] - ends["apex"])
        allowed = UNCOVERED_AXIS | ({"base": BEYOND_PLANE} if segmentation.mitral_plane else {})
        for name, point in ends.items():
            position = point @ study.normal
            if max(low - position, position - high) > allowed[name] * length:
                uncovered.append(name)
    for name in dict.fromkeys(uncovered):
        yield Flag(f"{name}_not_covered", f"The slices seem to end short of the {name}; the volumes would read low.")


def _image_edge(study: Study, segmentation: Segmentation, phase: int) -> Iterator[Flag]:
    contours = segmentation.contours
    for index in np.flatnonzero(contours.drawn[:, phase]).tolist():
        plane, points_mm = study.short_axis[index].plane, contours.points_mm(index, phase)[EPI]
        if (np.minimum(points_mm, plane.extent_mm - points_mm).min(axis=1) < 0).mean() > MOST_AT_EDGE:
            yield Flag("cut_by_edge", f"The image's edge cuts the ventricle in slice {study.slice_number(index)}.")
            return


def _plausibility(study: Study, segmentation: Segmentation, measures: LeftVentricle, phases: Phases) -> Iterator[Flag]:
    if measures.ef_percent is None or measures.edv_ml is None:
        if study.phases > 1:
            yield Flag("implausible_ef", "Every phase has the same volume; the frames may be copies of one another.")
        return
    if not PLAUSIBLE_EF_PERCENT[0] <= measures.ef_percent <= PLAUSIBLE_EF_PERCENT[1]:
        yield Flag(
            "implausible_ef", f"An EF of {measures.ef_percent:.0f}% is unlikely; the phases may not span a heartbeat."
        )
    if not PLAUSIBLE_MASS_G_PER_ML[0] <= measures.mass_g / measures.edv_ml <= PLAUSIBLE_MASS_G_PER_ML[1]:
        yield Flag(
            "implausible_mass",
            f"A mass of {measures.mass_g:.0f} g is unlikely beside an EDV of {measures.edv_ml:.0f} mL.",
        )
    areas = area_mm2(segmentation.contours.radii_mm)
    wall = sum_discs(areas[..., EPI] - areas[..., ENDO], segmentation.contours, study, None)
    ratio = wall[phases.es] / max(wall[phases.ed], 1e-9)
    if not MYOCARDIAL_RATIO[0] <= ratio <= MYOCARDIAL_RATIO[1]:
        yield Flag(
            "myocardium_not_conserved",
            f"The myocardium at ES is {ratio:.0%} of that at ED; a contour or the basal slice may be wrong.",
        )
