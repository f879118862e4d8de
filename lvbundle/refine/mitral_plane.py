"""The mitral plane, and the ventricle cut off at it (D4)."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from lvbundle.measure import measure, slab_edges_mm
from lvbundle.refine.breath_hold import Alignment, View, align
from lvbundle.refine.extent import once_a_cycle
from lvbundle.result import ENDO, Contours, MitralPlane, area_mm2, rays
from lvbundle.study import Flag, Role, Study

LEVELLING_MM = 3.0
"""Keeps the plane square to the axis in a direction that the points do not span, as with a single view."""
RINGS = np.sqrt((np.arange(6) + 0.5) / 6)
"""Shares of the radius that stand for equal areas."""
LEAST_SHARE = 0.02
TELLING_TILT = 0.05

MOST_TILT_DEGREES = 30.0
MOST_MISFIT_MM, MOST_SHIFT_MM, MOST_UNPROVEN_MM, MOST_OFF_PLANE_MM = 3.0, 20.0, 8.0, 6.0
"""In the zoomed frame."""
MOST_STROKE_GAIN = 2.0
NEAR_END = 0.15
"""The plane may move ED or ES only to a phase that the slices put this near it, as a share of the stroke."""


def cut_at_mitral_plane(
    study: Study, contours: Contours, views: Mapping[Role, View], ends: list[int], base_first: bool, zoom: float
) -> tuple[Contours, MitralPlane, list[View], tuple[Flag, ...]]:
    """The contours to report, the plane, the views as aligned with the stack, and why the plane was not applied.

    Every slice on the basal side needs a contour, its neighbour's if it has none, so that the cavity can reach the
    plane from either side.
    """
    to_base = -study.normal if base_first else study.normal
    alignments = {role: align(study, contours, view, ends, -to_base, zoom) for role, view in views.items()}
    problems = list(_alignment_problems(alignments, zoom))
    shifts_mm = {role: np.zeros(3) if problems else each.shift_mm for role, each in alignments.items()}
    moved = [view.moved(shifts_mm[role]) for role, view in views.items()]
    points_mm = np.concatenate([view.mitral_points_mm for view in moved], axis=1)
    centres_mm, normals = fit_plane(points_mm, to_base)

    annulus_mm = np.mean([np.linalg.norm(np.diff(view.mitral_points_mm, axis=1)[:, 0], axis=1) for view in moved], 0)
    tapered = _tapered(study, contours, centres_mm @ to_base, annulus_mm / 2, to_base)
    cut = cut_contours(study, tapered, centres_mm, normals, to_base).rounded()
    with_plane, without_plane = (measure(study, each)[0] for each in (cut, contours))
    if np.degrees(np.arccos((normals @ to_base).min().clip(max=1))) > MOST_TILT_DEGREES:
        problems.append(f"it is tilted by over {MOST_TILT_DEGREES:.0f}° against the slices")
    if np.abs((points_mm - centres_mm[:, None]) @ normals[..., None]).max() * zoom > MOST_OFF_PLANE_MM:
        problems.append("the views disagree on where it lies")
    problems += _volume_problems(
        study, contours, *np.array([with_plane.volume_curve_ml, without_plane.volume_curve_ml])
    )

    plane = MitralPlane(not problems, with_plane, without_plane, centres_mm, normals, shifts_mm)
    if not problems:
        return cut, plane, moved, ()
    message = f"The mitral plane was not applied, as {problems[0]}. The short axis alone set the base."
    return contours, plane, moved, (Flag("doubtful_mitral_plane", message),)


def fit_plane(points_mm: np.ndarray, to_base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each phase's centre and unit normal [phase, 3] from points [phase, n, 3], by least squares along the axis."""
    centres_mm = points_mm.mean(axis=1)
    offsets = points_mm - centres_mm[:, None]
    heights = offsets @ to_base[:, None]
    across = offsets - heights * to_base
    slopes = np.linalg.solve(across.mT @ across + LEVELLING_MM**2 * np.eye(3), across.mT @ heights)[..., 0]
    return centres_mm, (to_base - slopes) / np.linalg.norm(to_base - slopes, axis=1, keepdims=True)


def _tapered(
    study: Study, contours: Contours, heights_mm: np.ndarray, annulus_mm: np.ndarray, to_base: np.ndarray
) -> Contours:
    """Borrowed contours narrow as a dome would, from the last slice of ventricle to the annulus's radius [phase]."""
    positions = study.positions_mm[:, None] * (to_base @ study.normal)
    last = np.where(contours.drawn, positions, -np.inf).argmax(axis=0)
    widest_mm2 = area_mm2(contours.radii_mm[last, np.arange(study.phases), ENDO])
    half = study.slice_distance_mm / 2
    middles = (positions - half + np.minimum(positions + half, heights_mm)) / 2
    reached = np.clip((middles - positions[last, 0]) / np.maximum(heights_mm - positions[last, 0], half), 0, 1)
    narrowing = np.clip(1 - np.pi * annulus_mm**2 / np.maximum(widest_mm2, 1), 0, 1) * reached**2
    scales = np.sqrt(1 - narrowing * np.clip(1 - 2 * contours.shares, 0, 1))
    return replace(contours, radii_mm=contours.radii_mm * scales[..., None, None])


def cut_contours(
    study: Study, contours: Contours, centres_mm: np.ndarray, normals: np.ndarray, to_base: np.ndarray
) -> Contours:
    """The basal slices' shares become the part of each cavity's slab that lies below the plane."""
    sign = int(np.sign(to_base @ study.normal))
    edges, positions = slab_edges_mm(study) * sign, study.positions_mm * sign
    middle = positions[contours.drawn.all(axis=1)].mean()
    shares = contours.shares.copy()
    for index in np.flatnonzero(positions > middle):
        plane, radii = study.short_axis[index].plane, contours.radii_mm[index, :, ENDO]
        offsets = RINGS[:, None, None] * (radii[..., None] * rays(radii.shape[-1]))[:, None]
        points = plane.to_patient(contours.centres_mm[index][:, None, None] + offsets)
        headroom = (
            np.einsum("prak,pk->pra", centres_mm[:, None, None] - points, normals) / (normals @ to_base)[:, None, None]
        )
        low, high = np.sort(edges[index : index + 2])
        below = np.clip((positions[index] + headroom - low) / (high - low), 0, 1).mean(axis=1)
        shares[index] = np.average(below, axis=1, weights=radii**2 + 1e-9)
    shares[np.abs(shares - 1) < LEAST_SHARE] = 1
    shares *= once_a_cycle(shares, LEAST_SHARE)

    # The plane comes lowest on the side that its normal leans to.
    sides = np.array([cine.plane.axes @ normals.mean(axis=0) for cine in study.short_axis])
    return replace(contours, shares=shares, cut_sides=sides if np.linalg.norm(sides[0]) > TELLING_TILT else None)


def _volume_problems(study: Study, contours: Contours, cut_ml: np.ndarray, uncut_ml: np.ndarray) -> Iterator[str]:
    changes_ml = np.abs(cut_ml - uncut_ml)
    slices_ml = area_mm2(contours.radii_mm[:, :, ENDO]).max(axis=0) * study.slice_distance_mm / 1000
    strayed_ml = max(uncut_ml.max() - uncut_ml[cut_ml.argmax()], uncut_ml[cut_ml.argmin()] - uncut_ml.min())
    if (changes_ml > slices_ml).any():
        yield f"it would change a volume by {changes_ml.max():.0f} mL, more than a basal slice holds"
    elif strayed_ml > NEAR_END * np.ptp(uncut_ml) or np.ptp(cut_ml) > MOST_STROKE_GAIN * np.ptp(uncut_ml):
        yield "it does not move in step with the cavity in the slices"


def _alignment_problems(alignments: Mapping[Role, Alignment], zoom: float) -> Iterator[str]:
    for role, each in alignments.items():
        view, shift_mm = (
            f"the {role.replace('_', '-')} view",
            max(float(np.linalg.norm(each.shift_mm)), each.unproven_mm),
        )
        if np.isinf(each.misfit_mm):
            yield f"too few slices cross {view} to check its position"
        elif each.misfit_mm * zoom > MOST_MISFIT_MM:
            yield f"the cavity in {view} does not match that in the slices"
        elif shift_mm * zoom > MOST_SHIFT_MM or each.unproven_mm * zoom > MOST_UNPROVEN_MM:
            yield f"{view} seems to lie {shift_mm:.0f} mm from the slices, as after a different breath-hold"
