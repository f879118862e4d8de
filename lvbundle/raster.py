"""Contours and images on a study's output grid, as [x, y, slice, phase]."""

import numpy as np
from scipy.ndimage import map_coordinates

from lvbundle.result import ENDO, EPI, Contours
from lvbundle.study import CAVITY, MYOCARDIUM, RAS_TO_LPS, Study


def _voxels_mm(study: Study, index: int) -> np.ndarray:
    """[x, y, 2]: the grid's voxels in the in-plane millimetres of one short-axis cine."""
    grid = study.grid
    affine = (RAS_TO_LPS @ grid.affine)[:3]
    origin, x, y = study.short_axis[index].plane.to_plane(
        np.array([[i, j, grid.slice_indices[index], 1] for i, j in ((0, 0), (1, 0), (0, 1))]) @ affine.T
    )
    columns, rows = (np.arange(size)[:, None] for size in grid.shape[:2])
    return origin + (columns * (x - origin))[:, None] + rows * (y - origin)


def label_map(study: Study, contours: Contours) -> np.ndarray:
    """1 where a voxel's centre is in the cavity, 2 where it is in the myocardium."""
    labels = np.zeros((*study.grid.shape, study.phases), np.uint8, order="F")
    turn = np.linspace(0, 2 * np.pi, contours.radii_mm.shape[-1], endpoint=False)
    for index in np.flatnonzero(contours.drawn.any(axis=1)).tolist():
        voxels = _voxels_mm(study, index) @ [1, 1j]
        centres = contours.centres_mm[index] @ [1, 1j]
        reach = contours.radii_mm[index].max() + np.abs(centres - centres.mean()).max()
        x, y = np.nonzero(np.abs(voxels - centres.mean()) <= reach)
        for phase in np.flatnonzero(contours.drawn[index]):
            offsets = voxels[x, y] - centres[phase]
            distance, angle = np.abs(offsets), np.angle(offsets)
            cavity, whole = (
                distance < np.interp(angle, turn, contours.radii_mm[index, phase, wall], period=2 * np.pi)
                for wall in (ENDO, EPI)
            )
            labels[x, y, study.grid.slice_indices[index], phase] = np.where(cavity, CAVITY, whole * MYOCARDIUM)
    return labels


def image_stack(study: Study) -> np.ndarray:
    """The short-axis images. Only slices that lie off the grid are interpolated."""
    stack = np.zeros((*study.grid.shape, study.phases), np.float32, order="F")
    own_pixels = np.indices(study.grid.shape[:2])
    for index, cine in enumerate(study.short_axis):
        pixels = np.moveaxis(_voxels_mm(study, index) / cine.plane.pixel_mm, -1, 0)
        on_grid = cine.plane.shape == study.grid.shape[:2] and np.abs(pixels - own_pixels).max() < 0.05
        for phase, frame in enumerate(cine.frames):
            values = frame if on_grid else map_coordinates(frame, pixels, order=1, mode="grid-constant")
            stack[:, :, study.grid.slice_indices[index], phase] = values
    return stack
