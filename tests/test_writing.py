"""The fast ways of drawing a mask and writing NIfTI, against slow and obvious ones."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import nibabel as nib
import numpy as np
import pytest

from lvbundle.io.case_files import write_case
from lvbundle.io.nifti_writer import nifti_on_grid, write_images, write_on_grid
from lvbundle.raster import image_stack, label_map, largest_piece, voxels_mm
from lvbundle.result import radii_towards
from lvbundle.study import Grid


@pytest.mark.parametrize("shift_mm", [0, -95, 400])
def test_each_voxel_gets_the_label_at_its_centre_also_at_the_images_edge(shift_mm, result):
    study, contours = result.study, result.contours
    contours = replace(contours, centres_mm=contours.centres_mm + shift_mm, shares=contours.shares.round())
    mask = label_map(study, contours)
    for index, phase in product(range(len(study.short_axis)), (0, 2, 4)):
        offsets = voxels_mm(study, index) - complex(*contours.centres_mm[index, phase])
        radii_mm = [
            *contours.radii_mm[index, phase] * contours.shares[index, phase],
            *contours.right_radii_mm[index, phase],
        ]
        endo, epi, inner, outer = (radii_towards(each[None], offsets) for each in radii_mm)
        bounds = ((0, endo), (endo, epi), (np.maximum(epi, inner), outer))
        regions = [largest_piece((low <= abs(offsets)) & (abs(offsets) < high)) for low, high in bounds]
        np.testing.assert_array_equal(mask[:, :, index, phase], np.select(regions, [1, 2, 3]))


@pytest.mark.parametrize(
    ("shape", "file_axes", "header"),
    [
        ((5, 4, 3, 2), (0, 1, 2), nib.Nifti1Header()),
        ((5, 4, 2, 3), (0, 1, 3), nib.Nifti1Header(endianness=">")),
        ((3, 5, 4, 1, 2), (1, 2, 0), nib.Nifti2Header()),
        ((5, 4, 3), (0, 1, 2), nib.Nifti1Header()),
    ],
)
def test_a_streamed_file_has_the_bytes_that_nibabel_writes(shape, file_axes, header, tmp_path):
    header.set_data_shape(shape)
    grid, voxels = Grid(np.eye(4), (5, 4, 3), (), header, file_axes), np.arange(np.prod(shape), dtype=np.int16)
    voxels = voxels.reshape(5, 4, 3, -1)
    write_on_grid(voxels, grid, tmp_path / "a.nii.gz")
    assert gzip.decompress((tmp_path / "a.nii.gz").read_bytes()) == nifti_on_grid(voxels, grid).to_bytes()


@pytest.mark.parametrize(("last", "dtype"), [(-7, np.int16), (0.5, np.float32), (40_000, np.float32)])
def test_images_become_integers_only_where_that_loses_nothing(last, dtype, clean, tmp_path):
    cine = replace(clean.short_axis[-1], frames=clean.short_axis[-1].frames.copy())
    cine.frames[-1, -1, -1] = last
    study = replace(clean, short_axis=(*clean.short_axis[:-1], cine))
    write_images(study, tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(
        nib.load(tmp_path / "a.nii.gz").dataobj, image_stack(study).astype(dtype), strict=True
    )


def test_cases_written_side_by_side_are_the_same(result, tmp_path):
    def written(name):
        (tmp_path / name).mkdir()
        write_case(replace(result), "case", tmp_path / name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    with ThreadPoolExecutor() as pool:
        one, other = pool.map(written, "ab")
    assert one == other
