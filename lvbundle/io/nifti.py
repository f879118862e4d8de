"""NIfTI files as arrays in true geometry."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from lvbundle.errors import InputError
from lvbundle.io.limits import check_pixel_count
from lvbundle.study import Plane

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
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
    header: bytes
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
    """Read a 3D or 4D NIfTI file. Slices lie along the coarsest spatial axis, phases along the fourth."""
    try:
        image = nib.load(path)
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
        header=image.header.binaryblock,
        file_axes=(x, y, across),
    )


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
    affine[:3] *= MILLIMETRES_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    return affine
