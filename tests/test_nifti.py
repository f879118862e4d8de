import itertools

import nibabel as nib
import numpy as np
import pytest
from exports import as_nifti, assert_same_stack, read

from lvbundle import InputError
from lvbundle.io.nifti import write_on_grid
from lvbundle.raster import image_stack


def saved(image, folder):
    nib.save(image, folder / "cine.nii")
    return folder / "cine.nii"


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_any_axis_order_is_read_and_written_back(order, clean, tmp_path):
    image = as_nifti(clean).as_reoriented(np.array([[axis, 1] for axis in order]))
    study = read(saved(image, tmp_path))
    write_on_grid(image_stack(study), study.grid, tmp_path / "back.nii")
    assert (len(study.short_axis), study.slice_distance_mm) == (14, pytest.approx(8))
    np.testing.assert_array_equal(nib.load(tmp_path / "back.nii").get_fdata(), image.get_fdata())
    np.testing.assert_allclose(nib.load(tmp_path / "back.nii").affine, image.affine, atol=1e-4)


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 0.001), ("micron", 1000), ("mm", 1)])
def test_units_are_honoured(unit, per_mm, clean, tmp_path):
    image = nib.Nifti1Image(image_stack(clean), np.diag([per_mm] * 3 + [1]) @ clean.grid.affine)
    image.header.set_xyzt_units(unit)
    assert_same_stack(read(saved(image, tmp_path)), clean)


def test_pixdim_holds_the_spacing_beside_a_unit_sform(clean, tmp_path):
    image = nib.Nifti1Image(image_stack(clean), np.diag([-1, -1, 1, 1]))
    image.header.set_zooms((1.8, 2, 8, 1))
    study = read(saved(image, tmp_path))
    assert (*study.short_axis[0].plane.pixel_mm, study.slice_distance_mm) == pytest.approx((1.8, 2, 8))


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
