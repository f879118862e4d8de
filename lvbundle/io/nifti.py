"""Image files as arrays in true geometry, by way of NIfTI."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from lvbundle.errors import InputError
from lvbundle.io import itk
from lvbundle.io.limits import check_pixel_count
from lvbundle.study import RAS_TO_LPS, Cine, Grid, Plane, Series, Study

MILLIMETRES_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
SPACING_TOLERANCE = 0.01
_UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    nib.filebasedimages.ImageFileError,
    nib.spatialimages.HeaderDataError,
)


@dataclass(frozen=True, eq=False)
class Volume:
    """An image file with its slice axis found."""

    voxels: np.ndarray
    """float32 [slice, phase, x, y]."""
    affine: np.ndarray
    """From (x, y, slice) indices to RAS millimetres."""
    header: nib.Nifti1Header
    file_axes: tuple[int, int, int]

    @property
    def spacing_mm(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)

    def plane(self, index: int) -> Plane:
        affine = (RAS_TO_LPS @ self.affine)[:3]
        pixel_mm = self.spacing_mm[:2]
        return Plane(
            origin_mm=affine @ [0, 0, index, 1],
            axes=(affine[:, :2] / pixel_mm).T,
            pixel_mm=(float(pixel_mm[0]), float(pixel_mm[1])),
            shape=(self.voxels.shape[2], self.voxels.shape[3]),
        )


def read_volume(path: Path) -> Volume:
    """Read a 3D or 4D image file. Slices lie along the coarsest spatial axis, phases along the fourth."""
    try:
        image = itk.load(path) if path.suffix.lower() in itk.READERS else nib.load(path)
        if not isinstance(image, nib.Nifti1Image):
            raise ValueError("it is not a NIfTI image")
        shape = image.shape
        if len(shape) < 3 or sum(size > 1 for size in shape[3:]) > 1 or 0 in shape:
            raise InputError(f"{path.name} has the shape {shape}; give a 3D stack, or a 4D one with time last.")
        check_pixel_count(int(np.prod(shape, dtype=float)), path.name)
        if image.get_data_dtype().kind not in "iuf":
            raise InputError(f"{path.name} holds colour or complex voxels; give the magnitude images.")
        voxels = np.nan_to_num(image.get_fdata(dtype=np.float32), copy=False, posinf=0, neginf=0)
    except _UNREADABLE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path.name} cannot be read ({cause}); export or copy it again.") from error

    affine = _true_affine(image, path.name)
    spacing_mm = nib.affines.voxel_sizes(affine)
    coarsest = np.flatnonzero(spacing_mm > spacing_mm.max() * (1 - SPACING_TOLERANCE))
    across = int(min(coarsest[::-1], key=lambda axis: shape[axis]))
    x, y = (axis for axis in range(3) if axis != across)
    return Volume(
        voxels=np.ascontiguousarray(voxels.reshape(*shape[:3], -1).transpose(across, 3, x, y)),
        affine=affine[:, [x, y, across, 3]],
        header=image.header,
        file_axes=(x, y, across),
    )


def read_study(path: Path) -> Study:
    """An image file as a short-axis stack."""
    volume = read_volume(path)
    cines = tuple(Cine(frames, volume.plane(index), (0,)) for index, frames in enumerate(volume.voxels))
    plane = cines[0].plane
    return Study(
        short_axis=cines,
        slice_distance_mm=float(abs(plane.distance_mm(volume.plane(1).origin_mm))),
        grid=Grid(volume.affine, (*plane.shape, len(cines)), tuple(range(len(cines))), volume.header, volume.file_axes),
        series=(Series(None, "", "short_axis", "An image file is taken to be a short-axis stack."),),
    )


def write_on_grid(voxels: np.ndarray, grid: Grid, path: Path) -> None:
    """Write [x, y, slice, phase]. An image file's grid gets that file's shape, axis order and geometry."""
    if grid.header is None:
        image = nib.Nifti1Image(voxels, grid.affine)
        image.set_qform(grid.affine, code="scanner")
        image.set_sform(grid.affine, code="scanner")
        image.header.set_xyzt_units("mm")
    else:
        in_file_order = voxels.transpose(*np.argsort(grid.file_axes), 3).reshape(grid.header.get_data_shape())
        kind = nib.Nifti2Image if isinstance(grid.header, nib.Nifti2Header) else nib.Nifti1Image
        image = kind(in_file_order, None, grid.header, dtype=voxels.dtype)
        image.header.extensions.clear()
        image.header["cal_min"] = image.header["cal_max"] = 0
        for field in {"descrip", "aux_file", "db_name", "data_type", "intent_name"} & set(image.header):
            image.header[field] = ""  # Converters put patients' names here.
    nib.save(image, path)


def _true_affine(image: nib.Nifti1Image, name: str) -> np.ndarray:
    """The affine in millimetres. Where it or `pixdim` is a unit placeholder, the other holds the spacing."""
    affine = np.array(image.affine)
    sizes, pixdim = nib.affines.voxel_sizes(affine), np.abs(image.header.get_zooms()[:3])
    if not (np.isfinite(affine).all() and sizes.all()) or np.allclose([sizes, pixdim], 1):
        raise InputError(f"{name} states no voxel spacing; convert it again with its spacing kept.")
    if np.allclose(sizes, 1):
        affine[:3, :3] *= pixdim
    elif not (np.allclose(pixdim, 1) or np.allclose(sizes, pixdim, rtol=SPACING_TOLERANCE)):
        raise InputError(
            f"{name} states two voxel spacings, {sizes.round(2)} in its affine and {pixdim.round(2)} "
            "in pixdim; correct the wrong one."
        )
    if abs(np.linalg.det(affine[:3, :3] / nib.affines.voxel_sizes(affine))) < 0.5:
        raise InputError(f"{name} has an affine whose axes are far from perpendicular; convert it again.")
    affine[:3] *= MILLIMETRES_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    return affine
