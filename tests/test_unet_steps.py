from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lvbundle.networks.inputs import CROP, unet_grid
from lvbundle.networks.maps import peak_points
from lvbundle.raster import label_map
from lvbundle.refine.extent import Extent, closed_apex, filling_of, once_a_cycle
from lvbundle.refine.outlines import Cycle, Outlines
from lvbundle.refine.right_ventricle import above_right_ventricle
from lvbundle.result import rays
from lvbundle.sampling import Frame
from lvbundle.unet.frame import normalised_frame
from lvbundle.unet.tracing import along_rays, centroids, connected, crossings


def disc(points, centre, radius):
    return (0.5 + (radius - (points - torch.tensor(centre)).norm(dim=-1)) / 6).clamp(0, 1)


@pytest.mark.parametrize("flip", [False, True])
def test_a_map_becomes_sub_pixel_radii_in_the_source_image_without_its_island(flip):
    frame, points = Frame.at(torch.tensor([[100.0, 80]]), 1.25, 0.7, flip), unet_grid(2.0)
    source = frame.to_source(points[None])[0]
    left = torch.maximum(disc(source, (110.0, 75), 20.3), disc(source, (110.0, 125), 6))
    centre = frame.to_source(centroids(left[None], points, torch.zeros(1, 2), 30)[None])[0]
    assert centre[0].tolist() == pytest.approx([110, 75], abs=0.3)

    profiles, radii = along_rays(torch.stack([left, disc(source, (70.0, 75), 12)])[None], frame, centre)
    assert (connected(profiles[0, 0]).sum(dim=0) * 2 * radii[0]).numpy() == pytest.approx(20.3, abs=0.25)
    middles, widths = crossings(profiles[:, 1], radii)
    assert (int(widths.argmax()), float(middles[0, 48])) == (48, pytest.approx(40, abs=0.3))
    assert 2 * np.pi * (middles * widths).mean() == pytest.approx(np.pi * 12**2, rel=0.03)


def test_a_point_is_the_centre_of_the_highest_peak_alone():
    near, far = (-(CROP.points - torch.tensor(at)).square().sum(dim=-1) / 18 for at in ((10.7, -20.4), (-50.0, 40)))
    point, confidence = peak_points(torch.logaddexp(near, far - 1)[None, None], CROP.points)
    assert point[0, 0].tolist() == pytest.approx([10.7, -20.4], abs=0.05)
    assert confidence.item() == pytest.approx(0.72, abs=0.02)


def outlines(clean, phantom, right_degrees=0.0):
    true = phantom.true_contours(clean)
    crescent = 25 * (rays(96) @ [np.cos(np.radians(right_degrees)), np.sin(np.radians(right_degrees))]).clip(min=0)
    widths = np.broadcast_to(crescent, (*true.shares.shape, 96)).copy()
    return Outlines(true.centres_mm, true.radii_mm, 35 + widths / 2, widths, true.shares)


def test_the_frame_puts_the_two_chamber_line_on_y_and_the_right_ventricle_towards_minus_x(clean, phantom):
    found, plane, apex = outlines(clean, phantom, 150), clean.short_axis[3].plane, phantom.axes[2]
    to_right = rays(96)[40] @ plane.axes
    assert normalised_frame(clean, found, range(2, 9), apex, None).axes[0] == pytest.approx(-to_right, abs=1e-3)
    two_chamber = phantom.long_axis_planes["2CH"]
    x, y = normalised_frame(clean, found, range(2, 9), apex, two_chamber).axes
    assert (y @ two_chamber.normal, x @ to_right < 0) == (pytest.approx(0, abs=1e-6), True)


def test_slices_far_above_the_right_ventricle_are_doubted(clean, phantom):
    found = outlines(clean, phantom)
    found.right_widths_mm[:3] = 0
    ends = Outlines(*(values[:, [0, 4]] for values in vars(found).values()))
    doubt = above_right_ventricle(ends, clean.positions_mm, 1.0, both_phases=True)
    assert (doubt > 0).all(axis=1).tolist() == [True, True] + [False] * 12


def test_a_close_call_at_the_base_counts_in_part_and_without_a_jump():
    logits = np.linspace(-2, 2, 81)
    shares = [Extent(np.tile([-5, each, 5, 5, 5], (2, 1)), 3, True).shares(np.ones(1))[1, 0] for each in logits]
    assert shares == pytest.approx(np.clip(0.5 + logits / 2, 0, 1), abs=0.011)


def test_fat_past_the_apex_is_dropped_but_a_cavity_that_closes_midway_is_not():
    def kept(endo, epi):
        radii = np.broadcast_to(np.transpose([endo, epi])[:, None, :, None], (len(endo), 1, 2, 96))
        return (closed_apex(np.ones((len(endo), 1)), radii, base_first=True)[:, 0] > 0).tolist()

    assert kept([25, 20, 6, 12], [35, 30, 15, 15]) == [True, True, True, False]
    assert kept([15, 1, 8, 8], [35, 33, 28, 22]) == [True] * 4


@given(st.lists(st.floats(1, 30), min_size=2, max_size=30))
def test_no_wavering_lets_a_slice_in_twice(radii):
    filling = filling_of(np.broadcast_to(np.array(radii)[None, :, None, None], (1, len(radii), 2, 96)), range(1))
    for present in (filling > 0.5, once_a_cycle(np.array([radii]), 15)[0]):
        assert (present != np.roll(present, 1)).sum() <= 2


def test_the_close_look_holds_at_ed_and_es_and_the_quick_one_shapes_the_rest():
    corrected = Cycle(np.array([1, 0.5, 0, 0.25])).corrected(np.array([[20.0, 17, 10, 12]]), np.array([[22.0, 8]]))
    assert corrected.tolist() == [[22, 17, 8, 11]]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_the_mask_keeps_the_counted_part_of_a_slice_away_from_the_cut(share, clean, phantom):
    true = phantom.true_contours(clean)
    part = replace(true, shares=true.shares * share, cut_sides=np.tile([1.0, 0], (len(true.shares), 1)))
    whole, kept = (label_map(clean, contours)[:, :, 3, 0] for contours in (true, part))
    for value in (1, 2):
        assert (kept == value).sum() / (whole == value).sum() == pytest.approx(share, abs=0.05)
        assert np.argwhere(kept == value)[:, 0].mean() < np.argwhere(whole == value)[:, 0].mean()
