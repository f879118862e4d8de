import itertools

import nibabel as nib
import numpy as np
import pytest
from exports import as_nifti, assert_same_stack, read
from sources import *  # noqa: F403
from sources import PHASES, SLICES

from lvbundle import InputError
from lvbundle.io.nifti_writer import write_on_grid
from lvbundle.raster import image_stack


def spacing(study):
    return (*study.short_axis[0].plane.pixel_mm, study.slice_distance_mm)


def saved(image, folder):
    nib.save(image, folder / "cine.nii")
    return folder / "cine.nii"


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_any_axis_order_is_read_and_written_back(order, clean, tmp_path):
    image = as_nifti(clean).as_reoriented(np.array([[axis, 1] for axis in order]))
    study = read(saved(image, tmp_path))
    write_on_grid(image_stack(study), study.grid, tmp_path / "back.nii")
    assert (len(study.short_axis), study.slice_distance_mm) == (SLICES, pytest.approx(clean.slice_distance_mm))
    np.testing.assert_array_equal(nib.load(tmp_path / "back.nii").get_fdata(), image.get_fdata())
    np.testing.assert_allclose(nib.load(tmp_path / "back.nii").affine, image.affine, atol=1e-4)


def in_order(study, order, steps):
    """The stack with its axes in the order of the letters; 1 is a singleton."""
    voxels = image_stack(study).transpose(["xyzt".index(axis) for axis in order if axis != "1"])
    image = nib.Nifti1Image(
        np.expand_dims(voxels, [order.index("1")] if "1" in order else []), np.diag([*steps[:3], 1])
    )
    image.header.set_zooms(steps)
    return image


@pytest.mark.parametrize("time_step", [1, 0.04, 40])
@pytest.mark.parametrize("order", ["txyz", "tzxy", "xytz", "ztxy", "xyz1t", "xyzt1", "xy1zt", "1txyz"])
def test_time_on_any_axis_is_read_where_the_steps_follow_the_axes(order, time_step, clean, tmp_path):
    steps = dict(zip("xyzt1", (*spacing(clean), time_step, 1), strict=True))
    image = in_order(clean, order, [steps[axis] for axis in order])
    study = read(saved(image, tmp_path))
    assert spacing(study) == pytest.approx(spacing(clean))
    np.testing.assert_array_equal(image_stack(study), image_stack(clean))
    write_on_grid(image_stack(study), study.grid, tmp_path / "back.nii")
    np.testing.assert_array_equal(nib.load(tmp_path / "back.nii").get_fdata(), image.get_fdata())


@pytest.mark.parametrize("last_step", [1, 15, 40])
@pytest.mark.parametrize("order", ["txyz", "tzyx", "xytz", "ztxy"])
def test_time_on_an_axis_that_the_header_gives_to_space_is_refused(order, last_step, clean, tmp_path):
    with pytest.raises(InputError, match=f"time on axis {order.index('t') + 1}"):
        read(saved(in_order(clean, order, (*spacing(clean), last_step)), tmp_path))


@pytest.mark.parametrize(
    ("step", "unit", "step_ms"),
    [(100, "msec", 100), (0.1, "sec", 100), (100, "unknown", None), (1, "sec", None), (3, "msec", None)],
)
def test_a_time_step_counts_where_it_has_a_unit_and_fits_a_heartbeat(step, unit, step_ms, clean, tmp_path):
    image = in_order(clean, "xyzt", (*spacing(clean), step))
    image.header.set_xyzt_units("mm", unit)
    study = read(saved(image, tmp_path))
    expected = (75, tuple(range(0, PHASES * step_ms, step_ms))) if step_ms else (None, None)
    assert (study.heart_rate_bpm, study.phase_times_ms) == expected


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 0.001), ("micron", 1000), ("mm", 1)])
def test_units_are_honoured(unit, per_mm, clean, tmp_path):
    image = nib.Nifti1Image(image_stack(clean), np.diag([per_mm] * 3 + [1]) @ clean.grid.affine)
    image.header.set_xyzt_units(unit)
    assert_same_stack(read(saved(image, tmp_path)), clean)


def test_pixdim_holds_the_spacing_beside_a_unit_sform(clean, tmp_path):
    image = nib.Nifti1Image(image_stack(clean), np.diag([-1, -1, 1, 1]))
    image.header.set_zooms((*spacing(clean), 1))
    study = read(saved(image, tmp_path))
    assert (*study.short_axis[0].plane.pixel_mm, study.slice_distance_mm) == pytest.approx(spacing(clean))


def test_a_mask_repeats_no_text_or_scaling_of_its_image(clean, tmp_path):
    image = as_nifti(clean)
    image.set_data_dtype(np.int8)
    image.header["descrip"] = image.header["db_name"] = "Jane Doe"
    study = read(saved(image, tmp_path))
    write_on_grid(np.full(image.shape, 2, np.uint8), study.grid, tmp_path / "mask.nii")
    assert (nib.load(tmp_path / "mask.nii").get_fdata() == 2).all()
    assert b"Jane" not in (tmp_path / "mask.nii").read_bytes()


@pytest.mark.parametrize(
    ("shape", "spacing", "pixdim", "message"),
    [
        ((64, 64, 8), (1, 1, 1), None, "no voxel spacing"),
        ((64, 64, 8), (1.5, 1.5, 8), (2, 2, 8), "two voxel spacings"),
        ((64, 64, 8), (15, 15, 80), None, "pixel spacing of 15"),
        ((64, 64, 1, 20), (1.5, 1.5, 8), None, "fewer than 3 slices"),
        ((64, 64, 8, 5, 2), (1.5, 1.5, 8), None, "3D stack"),
        ((64, 64), (1.5, 1.5, 8), None, "3D stack"),
    ],
)
def test_unusable_geometry_is_refused(shape, spacing, pixdim, message, tmp_path):
    image = nib.Nifti1Image(np.zeros(shape, np.int16), np.diag([*spacing, 1]))
    if pixdim:
        image.header.set_zooms(pixdim)
    with pytest.raises(InputError, match=message):
        read(saved(image, tmp_path))


def test_a_truncated_file_is_refused(clean, tmp_path):
    path = tmp_path / "cine.nii.gz"
    nib.save(as_nifti(clean), path)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="cannot be read"):
        read(path)
