import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.bundle import ConfigParser
from monai.data import MetaTensor

from lvbundle.transforms import FirstHarmonic, InversePolarRemap, PolarRemap, ResampleCrop, SmallHeartZoom


def coordinates(shape=(120, 90), pixel_mm=(1.5, 2.0)):
    """An image whose two channels are its own x and y in millimetres."""
    values = torch.tensor(np.indices(shape) * np.array(pixel_mm)[:, None, None]).float()
    return MetaTensor(values, affine=torch.diag(torch.tensor([*pixel_mm, 1.0, 1.0])))


@given(st.integers(2, 30))
def test_the_harmonic_is_the_first_fourier_amplitude(phases):
    cine = np.random.default_rng(phases).random((phases, 4, 5))
    expected = 2 * np.abs(np.fft.fft(cine, axis=0)[1:2]) / phases
    np.testing.assert_allclose(FirstHarmonic()(cine), expected, atol=1e-5)


def test_the_harmonic_of_two_phases_is_their_difference_and_of_one_is_zero():
    assert FirstHarmonic()(torch.tensor([[3.0], [10.0]])).item() == pytest.approx(7)
    assert FirstHarmonic()(torch.tensor([[3.0]])).item() == 0


def test_a_crop_keeps_its_place_in_the_world():
    crop = ResampleCrop(size=8, pixel_mm=3)(coordinates(), centre_mm=(50, 70), zoom=2)
    assert crop[:, 0, 7].tolist() == pytest.approx([50 - 5.25, 70 + 5.25], abs=1e-3)
    assert (crop.affine @ torch.tensor([0, 7, 0, 1.0]).double())[:2].tolist() == pytest.approx([44.75, 75.25], abs=1e-3)


def test_a_crop_is_zero_beyond_the_image():
    crop = ResampleCrop(size=4, pixel_mm=2)(torch.ones(1, 9, 9), centre_mm=(0, 4))
    assert crop[0, :, 0].tolist() == [0, 0, 1, 1]


def test_polar_angles_turn_from_x_towards_y():
    polar = PolarRemap()(coordinates(), centre_mm=(90, 85))
    assert polar.shape == (2, 80, 96)
    assert polar[:, 10, [0, 24]].T.flatten().tolist() == pytest.approx([100.5, 85, 90, 95.5], abs=1e-3)


@given(st.floats(70, 110), st.floats(70, 110), st.floats(1.3, 2))
def test_the_inverse_undoes_the_polar_remap(x, y, zoom):
    image = coordinates()
    polar = PolarRemap()(image, centre_mm=(x, y), zoom=zoom)
    back = InversePolarRemap((120, 90), (1.5, 2.0))(polar, centre_mm=(x, y), zoom=zoom)
    distance = torch.hypot(image[0] - x, image[1] - y) * zoom
    assert (back - image)[:, (distance > 1) & (distance < 79)].abs().max() < 0.05
    assert not back[:, distance > 81].any()


@pytest.mark.parametrize(("pixel_mm", "factor"), [(1.0, 1.55), (1.25, 1.0), (2.0, 1.0)])
def test_only_a_small_field_of_view_is_magnified(pixel_mm, factor):
    zoomed = SmallHeartZoom()(coordinates((200, 200), (pixel_mm, pixel_mm)))
    assert zoomed.meta["heart_zoom"] == pytest.approx(factor)
    assert float(zoomed.pixdim[0]) == pytest.approx(pixel_mm * factor)


def test_the_transforms_compose_in_a_config():
    steps = [
        {"_target_": "lvbundle.transforms.FirstHarmonicd", "keys": "image"},
        {"_target_": "lvbundle.transforms.SmallHeartZoomd", "keys": "image"},
        {"_target_": "lvbundle.transforms.ResampleCropd", "keys": "image", "size": 64},
        {"_target_": "NormalizeIntensityd", "keys": "image"},
        {"_target_": "lvbundle.transforms.PolarRemapd", "keys": "image", "radii": 40, "centre_key": "centre"},
        {"_target_": "lvbundle.transforms.InversePolarRemapd", "keys": "image", "shape": [30, 20]},
    ]
    compose = ConfigParser({"steps": {"_target_": "Compose", "transforms": steps}}).get_parsed_content("steps")
    assert compose({"image": coordinates(), "centre": (60, 60)})["image"].shape == (1, 30, 20)
