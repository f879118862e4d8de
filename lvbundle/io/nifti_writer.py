"""Voxels on a study's grid, as NIfTI."""

from pathlib import Path

import nibabel as nib
import numpy as np

from lvbundle.study import Grid


def write_on_grid(voxels: np.ndarray, grid: Grid, path: Path) -> None:
    nib.save(nifti_on_grid(voxels, grid), path)


def nifti_on_grid(voxels: np.ndarray, grid: Grid) -> nib.Nifti1Image:
    """Of [x, y, slice, phase]. An image file's grid gets that file's shape, axis order and geometry."""
    if grid.header is None:
        image = nib.Nifti1Image(voxels, grid.affine)
        image.set_qform(grid.affine, code="scanner")
        image.set_sform(grid.affine, code="scanner")
        image.header.set_xyzt_units("mm")
    else:
        shape = grid.header.get_data_shape()
        order = [*grid.file_axes, *(axis for axis in range(len(shape)) if axis not in grid.file_axes)]
        in_file_order = voxels.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))
        kind = nib.Nifti2Image if isinstance(grid.header, nib.Nifti2Header) else nib.Nifti1Image
        image = kind(in_file_order, None, grid.header, dtype=voxels.dtype)
        image.header.extensions.clear()
        image.header["cal_min"] = image.header["cal_max"] = 0
        for field in {"descrip", "aux_file", "db_name", "data_type", "intent_name"} & set(image.header):
            image.header[field] = ""  # Converters put patients' names here.
    return image
