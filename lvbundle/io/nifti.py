"""Image files as arrays in true geometry, by way of NIfTI."""

import math
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nib
import numpy as np

from lvbundle.cycle import LEAST_PHASES, images_close_the_cycle
from lvbundle.errors import InputError
from lvbundle.io import itk
from lvbundle.io.axes import SPACING_TOLERANCE, check_time_axis, slice_axis, spatial_axes
from lvbundle.io.limits import CYCLE_MS, check_pixel_count
from lvbundle.io.transposing import copy_transposed
from lvbundle.study import RAS_TO_LPS, Cine, Grid, Plane, Series, Study

MILLIMETRES_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
MILLISECONDS_PER_UNIT = {"sec": 1000.0, "msec": 1.0, "usec": 0.001}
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
    """Read a 3D or 4D image file. Slices lie along the coarsest spatial axis."""
    try:
        image = itk.load(path) if path.suffix.lower() in itk.READERS else nib.load(path)
        if not isinstance(image, nib.Nifti1Image):
            raise ValueError("it is not a NIfTI image")
        shape = tuple(map(int, image.shape))
        check_pixel_count(math.prod(shape), path.name)
        wrong_shape = InputError(f"{path.name} has the shape {shape}; give a 3D stack, or a 4D one with time last.")
        if len(shape) < 3 or min(shape) < 1:
            raise wrong_shape
        if image.get_data_dtype().kind not in "iuf":
            raise InputError(f"{path.name} holds colour or complex voxels; give the magnitude images.")
        affine, steps_mm = _true_geometry(image, path.name)
        axes = spatial_axes(shape, steps_mm)
        rest = [axis for axis in range(len(shape)) if axis not in axes]
        if sum(shape[axis] > 1 for axis in rest) > 1:
            raise wrong_shape
        stored = np.asarray(image.dataobj)
    except _UNREADABLE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path.name} cannot be read ({cause}); export or copy it again.") from error

    across = slice_axis(axes, shape, steps_mm)
    x, y = (axis for axis in axes if axis != across)
    # A spatial axis beyond the third has no direction of its own, and takes one that the others left.
    spare = iter(rest)
    columns = [axis if axis < 3 else next(spare) for axis in (x, y, across)]
    affine[:, :3] = affine[:, columns] * steps_mm[[x, y, across]] / steps_mm[columns]
    stored = stored.transpose(across, *rest, y, x).reshape(shape[across], -1, shape[y], shape[x])
    voxels = np.empty((*stored.shape[:2], shape[x], shape[y]), np.float32)
    for source, frames in zip(stored, voxels, strict=True):
        copy_transposed(source, frames)
        if stored.dtype.kind == "f":
            frames[~np.isfinite(frames)] = 0
    return Volume(voxels, affine, image.header, (x, y, across))


def read_study(path: Path) -> Study:
    """An image file as a short-axis stack."""
    volume = read_volume(path)
    check_time_axis(volume.voxels, volume.file_axes, path.name)
    cines = tuple(Cine(frames, volume.plane(index), (0,)) for index, frames in enumerate(volume.voxels))
    plane, (slices, phases) = cines[0].plane, volume.voxels.shape[:2]
    study = Study(
        short_axis=cines,
        slice_distance_mm=float(abs(plane.distance_mm(volume.plane(1).origin_mm))),
        grid=Grid(volume.affine, (*plane.shape, slices), tuple(range(slices)), volume.header, volume.file_axes),
        series=(Series(None, "", "short_axis", "An image file is taken to be a short-axis stack.", slices, phases),),
    )
    study = replace(study, periodic=images_close_the_cycle(study))
    if step_ms := _time_step_ms(volume):
        return replace(
            study,
            phase_times_ms=tuple(round(phase * step_ms, 2) for phase in range(phases)),
            heart_rate_bpm=round(60_000 / (phases * step_ms), 2) if study.periodic else None,
        )
    return study


def _time_step_ms(volume: Volume) -> float | None:
    """Where its unit is stated, and the phases then last about a heartbeat."""
    header, phases = volume.header, volume.voxels.shape[1]
    if phases < LEAST_PHASES or max(volume.file_axes) > 2 or header.get_data_shape()[3] != phases:
        return None
    if header["descrip"].item().startswith(b"TE="):
        return None  # dcm2niix writes the repetition time, which for a cine is near the step but not it.
    step_ms = float(header.get_zooms()[3]) * MILLISECONDS_PER_UNIT.get(_units(header)[1], 0)
    return step_ms if CYCLE_MS[0] <= phases * step_ms <= CYCLE_MS[1] else None


def _units(header: nib.Nifti1Header) -> tuple[str, str]:
    code, names = int(header["xyzt_units"]), nib.nifti1.unit_codes.label
    return str(names.get(code & 0o07)), str(names.get(code & 0o70))


def _true_geometry(image: nib.Nifti1Image, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The affine and each axis's step, in mm. Where it or `pixdim` is a unit placeholder, the other holds."""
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
    unit_mm = MILLIMETRES_PER_UNIT.get(_units(image.header)[0], 1.0)
    affine[:3] *= unit_mm
    beyond = np.abs(np.array(image.header.get_zooms()[3:], float))
    return affine, np.concatenate([nib.affines.voxel_sizes(affine), np.where(beyond == 1, 1, beyond * unit_mm)])
