"""The plane on phantoms, given the true contours and points in each image."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plane_accuracy import ENDS, error_percent, scene

from lvbundle.refine.mitral_plane import cut_at_mitral_plane, cut_contours, fit_plane

IN_PLACE = np.zeros((2, 3))
displacements = st.tuples(*[st.floats(-10, 10)] * 3).map(lambda v: np.array(v) / max(np.linalg.norm(v) / 10, 1))


def cut(study, contours, views):
    return cut_at_mitral_plane(study, contours, views, ENDS, base_first=True, zoom=1.0)


@settings(max_examples=40)
@given(st.sampled_from([6, 8, 10, 12]), st.floats(0, 1), displacements, displacements)
def test_volumes_hold_for_any_slice_position_and_breath_hold(distance_mm, fraction, one, other):
    phantom, study, contours, views = scene(distance_mm, fraction, [one, other])
    with_plane, plane, _, flags = cut(study, contours, views)
    assert (plane.applied, flags) == (True, ())
    assert error_percent(phantom, study, with_plane) < 3


@pytest.mark.parametrize(("fraction", "sign"), [(0.4, -1), (0.6, 1)])
def test_the_cavity_reaches_the_plane_from_either_side(fraction, sign):
    _, study, contours, views = scene(10, fraction + 0.05 * sign, IN_PLACE)
    plane = cut(study, contours, views)[1]
    assert sign * (plane.with_plane.edv_ml - plane.without_plane.edv_ml) > 5


def test_one_view_is_enough():
    phantom, study, contours, views = scene(10, 0.5, IN_PLACE)
    assert error_percent(phantom, study, cut(study, contours, {"four_chamber": views["four_chamber"]})[0]) < 1


def test_a_stack_from_apex_to_base_is_cut_alike():
    _, study, contours, views = scene(10, 0.3, IN_PLACE)
    backwards = replace(contours, **{key: getattr(contours, key)[::-1] for key in ("centres_mm", "radii_mm", "shares")})
    other = cut_at_mitral_plane(replace(study, short_axis=study.short_axis[::-1]), backwards, views, ENDS, False, 1.0)
    assert other[1].with_plane == cut(study, contours, views)[1].with_plane


def test_a_tilted_plane_is_fitted_and_cuts_a_cylinder_as_a_level_one_does():
    phantom, study, contours, _ = scene(10, 0, IN_PLACE)
    lateral, anterior, apex = phantom.axes
    rim = [20 * side * direction for side in (1, -1) for direction in (lateral + 0.3 * apex, anterior)]
    centres, normals = fit_plane(np.tile(phantom.on_axis_mm(12.0) + rim, (4, 1, 1)), -apex)
    assert np.abs(rim @ normals[0]).max() < 0.1

    cylinder = replace(contours, radii_mm=np.full_like(contours.radii_mm, 25))
    tilted, level = (cut_contours(study, cylinder, centres, each, -apex) for each in (normals, 0 * normals - apex))
    assert tilted.shares.sum(axis=0) == pytest.approx(level.shares.sum(axis=0), abs=0.03)
    assert tilted.cut_sides[0] @ study.short_axis[0].plane.axes @ lateral > 0


def moved_points(view, shift_mm):
    return replace(view, mitral_points_mm=view.mitral_points_mm + shift_mm)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda views, apex: [moved_points(view, 18 * apex) for view in views], "more than a basal slice"),
        (lambda views, apex: [moved_points(views[0], 14 * apex), views[1]], "views disagree"),
        (lambda views, apex: [moved_points(views[0], np.outer([18, -18], apex)), views[1]], "tilted"),
        (lambda views, apex: [moved_points(v, np.outer([0, 0, 0, -30], apex)[:, None]) for v in views], "volume by"),
        (lambda views, apex: [replace(v, outlines_mm=v.outlines_mm - 70 * apex) for v in views], "view"),
        (lambda views, apex: [view.moved(25 * apex) for view in views], "breath-hold"),
    ],
)
def test_a_doubtful_plane_changes_nothing_and_says_why(spoil, cause):
    phantom, study, contours, views = scene(10, 0.5, IN_PLACE)
    spoilt = dict(zip(views, spoil(list(views.values()), phantom.axes[2]), strict=True))
    reported, plane, _, (flag,) = cut(study, contours, spoilt)
    assert (reported, plane.applied, flag.code) == (contours, False, "doubtful_mitral_plane")
    assert cause in flag.message
