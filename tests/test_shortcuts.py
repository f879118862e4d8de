"""What spares the networks work must not change the answer."""

import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

from lvbundle.networks import DilatedUNet
from lvbundle.parallel import side_by_side
from lvbundle.raster import label_map
from lvbundle.regression.locate import locate
from lvbundle.regression.slice_model import SliceModel
from lvbundle.unet import method

CPU = torch.device("cpu")


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("widths", [(4, 6), (4, 6, 8), (4, 6, 8, 10)])
def test_trimmed_maps_are_the_whole_ones_away_from_their_edge(widths):
    network, image = DilatedUNet(2, 5, widths, bottom_blocks=1).eval(), torch.randn(1, 2, 96, 96)
    trimmed = network(image, (8, 24))
    assert trimmed.shape[2:] == (80, 48)
    torch.testing.assert_close(trimmed[..., 12:-12, 12:-12], network(image)[..., 20:-20, 36:-36])


def test_a_heart_larger_than_the_first_look_saw_is_outlined_whole(pipeline, clean, result, monkeypatch):
    framed = method.normalised_frame
    monkeypatch.setattr(method, "normalised_frame", lambda *given: replace(framed(*given), reach_mm=(25, 25)))
    masks = [label_map(clean, each.contours) for each in (pipeline(clean), result)]
    assert np.bincount(masks[0].ravel()) == pytest.approx(np.bincount(masks[1].ravel()), rel=0.01)


def test_one_close_look_measures_as_four_do(pipeline, clean, result, monkeypatch):
    monkeypatch.setattr(pipeline.segment, "one_look_may_do", False)
    thorough = pipeline(clean).left_ventricle
    assert result.left_ventricle.volume_curve_ml != thorough.volume_curve_ml
    assert result.left_ventricle.volume_curve_ml == pytest.approx(thorough.volume_curve_ml, rel=0.02)


@pytest.mark.parametrize("first", [0, 3, 7])
def test_the_survey_sees_the_heart_full_wherever_the_cine_starts(first, pipeline, clean, phantom):
    cines = [replace(cine, frames=np.roll(cine.frames, -first, axis=0)) for cine in clean.short_axis]
    survey = locate(clean, [SliceModel.of(cine, pipeline.segment.networks) for cine in cines])
    assert phantom.contraction((survey.fullest_phase + first) % phantom.phases) < 0.2


def test_threads_change_no_number(two_threads, pipeline, clean, result):
    assert pipeline(clean).left_ventricle.volume_curve_ml == pytest.approx(
        result.left_ventricle.volume_curve_ml, abs=0.02
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_still_cine_is_measured_alike_within_a_callers_mixed_precision(pipeline, clean):
    cines = tuple(replace(cine, frames=cine.frames[[0] * clean.phases]) for cine in clean.short_axis)
    still = replace(clean, short_axis=cines, long_axis=())
    with torch.autocast("cpu"):
        within = pipeline(still)
    assert within.left_ventricle == pipeline(still).left_ventricle


def test_torch_keeps_its_threads_even_after_an_error(two_threads):
    assert side_by_side(lambda item: (item, torch.get_num_threads()), "abc", CPU) == [("a", 1), ("b", 1), ("c", 1)]
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda item: 1 / item, [1, 0], CPU)
    counts = [torch.get_num_threads()]
    later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert counts == [2, 2]


def test_analysing_imports_none_of_the_slow_libraries():
    script = "import sys, lvbundle.runner; print(*{'monai', 'matplotlib', 'highdicom', 'SimpleITK'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
