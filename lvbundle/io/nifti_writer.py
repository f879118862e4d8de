"""Voxels on a study's grid, as NIfTI."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import nibabel as nib
import numpy as np
from isal.igzip import IGzipFile
from numpy.typing import DTypeLike

from lvbundle.raster import image_slices
from lvbundle.study import Grid, Study

COMPRESSION_LEVEL = 2
"""Of ISA-L, which packs images as tightly as nibabel's zlib does, several times as fast."""


def write_on_grid(voxels: np.ndarray, grid: Grid, path: Path) -> None:
    """Of [x, y, slice, phase], or of one phase."""
    _write(list(np.moveaxis(voxels, 2, 0)), voxels.dtype, grid, path)


def write_images(study: Study, path: Path) -> None:
    """The short-axis stack, as 16-bit integers where that loses nothing, which is usual."""
    slices = image_slices(study)
    with np.errstate(invalid="ignore"):
        whole = all(np.array_equal(frame, frame.astype(np.int16)) for each in slices for frame in each.T)
    _write(slices, np.int16 if whole else np.float32, study.grid, path)


def nifti_on_grid(voxels: np.ndarray, grid: Grid) -> nib.Nifti1Image:
    """Of [x, y, slice, phase]. An image file's grid gets that file's shape, axis order and geometry."""
    if grid.header is None:
        image = nib.Nifti1Image(voxels, grid.affine)
        image.set_qform(grid.affine, code="scanner")
        image.set_sform(grid.affine, code="scanner")
        image.header.set_xyzt_units("mm")
    else:
        kind = nib.Nifti2Image if isinstance(grid.header, nib.Nifti2Header) else nib.Nifti1Image
        image = kind(_in_file_order(voxels, grid), None, grid.header, dtype=voxels.dtype)
        image.header.extensions.clear()
        image.header["cal_min"] = image.header["cal_max"] = 0
        for field in {"descrip", "aux_file", "db_name", "data_type", "intent_name"} & set(image.header):
            image.header[field] = ""  # Converters put patients' names here.
    return image


def _in_file_order(voxels: np.ndarray, grid: Grid) -> np.ndarray:
    """A view of [x, y, slice, phase], with any number of slices."""
    if grid.header is None:
        return voxels
    shape = grid.header.get_data_shape()
    others = [axis for axis in range(len(shape)) if axis not in grid.file_axes]
    in_full = voxels.reshape(*voxels.shape[:3], *(shape[axis] for axis in others))
    return in_full.transpose(np.argsort([*grid.file_axes, *others]))


def _write(slices: Sequence[np.ndarray], dtype: DTypeLike, grid: Grid, path: Path) -> None:
    """Each slice is [x, y, phase]. nibabel would need them in one array, a second copy of the whole study."""
    blank = np.broadcast_to(np.zeros((), dtype), (*grid.shape, *slices[0].shape[2:]))
    header = nifti_on_grid(blank, grid).header
    header.set_slope_inter(1, 0)
    # Without a name and a time, the same voxels give the same bytes.
    with (
        path.open("wb") as raw,
        IGzipFile("", "wb", COMPRESSION_LEVEL, raw, mtime=0) if path.suffix == ".gz" else nullcontext(raw) as file,
    ):
        header.write_to(file)
        for block in _blocks([_in_file_order(each[:, :, None], grid) for each in slices], grid.file_axes[2], header):
            file.write(block.ravel("F").data)


def _blocks(slices: Sequence[np.ndarray], across: int, header: nib.Nifti1Header) -> Iterator[np.ndarray]:
    """Slices that join along the axis `across`, regrouped by the file's last axis. Each block overwrites the last."""
    *shape, count = header.get_data_shape()
    block = np.empty((*shape, 1), header.get_data_dtype(), order="F")
    for index in range(count):
        parts = [slices[index]] if across == len(shape) else [each[..., index, None] for each in slices]
        yield np.concatenate(parts, across, out=block, casting="unsafe")
