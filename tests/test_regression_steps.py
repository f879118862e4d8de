import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from lvbundle.refine.extent import nested, slice_shares, ventricle_run
from lvbundle.refine.smoothing import centre_outliers, radius_outliers, smooth, smooth_round
from lvbundle.regression import RegressionSettings
from lvbundle.regression.long_axis import fuse
from lvbundle.regression.presence import Appearance, basal_logits
from lvbundle.regression.tracing import Tracer

SETTINGS = RegressionSettings()


def test_the_spline_is_scipys():
    values = np.random.default_rng(0).normal(size=20)
    stiffness = (20 / (2 * np.pi * 4)) ** 4
    open_ended = make_smoothing_spline(np.arange(20), values, lam=stiffness)(np.arange(20))
    periodic = make_smoothing_spline(np.arange(100), np.tile(values, 5), lam=stiffness)(np.arange(40, 60))
    np.testing.assert_allclose(smooth(values, 4, periodic=False), open_ended, atol=1e-6)
    np.testing.assert_allclose(smooth(values, 4), periodic, atol=1e-6)


def test_ed_and_es_alone_are_not_smoothed_together():
    assert smooth(np.array([30.0, 15.0]), 7).tolist() == [30, 15]


def test_a_jumping_centre_is_found_and_ignored():
    centres = np.zeros((25, 2))
    centres[0], centres[10] = (7, 0), (0, 5)
    outliers = centre_outliers(centres, SETTINGS.centre_jump_mm, periodic=True)
    assert np.flatnonzero(outliers).tolist() == [0]
    assert smooth(centres, 4, outliers)[0] == pytest.approx(0, abs=0.02)


def test_a_spike_in_a_contour_is_found_and_ignored():
    radii = np.full((1, 96), 25.0)
    radii[0, 0] = 32
    outliers = radius_outliers(radii, SETTINGS.radius_jump_sigmoid)
    assert np.flatnonzero(outliers).tolist() == [0, 1, 95]
    assert smooth_round(radii, outliers, 12) == pytest.approx(25, abs=0.01)


class RaggedUnlessMasked:
    def at(self, phases):
        return self

    def centres(self, starts, zoom, mask_mm):
        return starts, None

    def radii(self, centres, zoom, mask_mm=np.inf, coarse=False):
        radii = np.full((len(centres), 2, 96), 20.0)
        if mask_mm == np.inf:
            radii[0, :, ::2] = 30
        return radii, None


def test_a_ragged_contour_gets_a_second_pass_with_the_mask():
    trace = Tracer(SETTINGS, 1.0, True).trace(RaggedUnlessMasked(), np.zeros((2, 2)), 40, mask_ctr=False)
    assert trace.radii_mm == pytest.approx(20)
    assert not trace.ragged.any()


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ({"two_chamber": 0, "three_chamber": 3, "four_chamber": 9}, 4),
        ({"two_chamber": 0, "three_chamber": 4, "four_chamber": 30}, 2),
        ({"two_chamber": 0, "four_chamber": 20}, 20),
        ({"three_chamber": 20, "two_chamber": 0}, 0),
    ],
)
def test_landmarks_are_the_mean_of_the_views_that_agree(offsets, expected):
    by_view = {view: np.zeros((5, 2, 3)) + np.array([offset, 0, 0]) for view, offset in offsets.items()}
    assert fuse(by_view, 15, SETTINGS)[..., 0] == pytest.approx(expected)


def test_the_run_stops_before_a_lookalike_in_the_atrium():
    assert ventricle_run(np.array([9, -6, 4, 9, 9, 3, -2.0]), anchor=3) == range(2, 6)


def test_the_run_bridges_one_spoilt_slice():
    assert ventricle_run(np.array([9, 9, 9, -9, 9, 9.0]), anchor=4) == range(6)


def test_the_apex_is_kept_beyond_one_doubtful_slice_but_the_atrium_is_not():
    logits = np.array([6, -3, 9, 9, 9, -3, 6.0])
    assert ventricle_run(logits, 3, base_first=True) == range(2, 7)
    assert ventricle_run(logits, 3, base_first=False) == range(5)


def look(area_mm2, wall=0.3):
    """A slice that the networks are sure of."""
    return Appearance(np.full(2, 8.0), np.full((2, 2, 96), np.sqrt(area_mm2 / np.pi)), np.full((2, 96), wall))


def test_shape_overrules_the_networks_above_the_valve():
    inner = [look(1300), look(3600), look(4000), look(2500)]
    assert (basal_logits(look(1300), inner) < 0).all()
    assert (basal_logits(look(3300, wall=1.0), inner) < 0).all()
    assert (basal_logits(look(3300), inner) > 0).all()


def test_no_slice_is_ventricle_at_es_alone():
    ed, es = nested(np.array([-1.0, -3, 5]), np.array([3.0, 1, -5]))
    assert ((ed > 0).tolist(), (es > 0).tolist()) == ([True, False, True], [True, False, False])


def test_slices_leave_in_turn_and_are_whole_at_ed_and_es():
    shares = slice_shares(5, (0, 5), (2, 5), np.array([1, 0.725, 0.275, 0]))
    np.testing.assert_allclose(shares[:3], [[1, 0.5, 0, 0], [1, 1, 0.5, 0], [1, 1, 1, 1]], atol=1e-9)
