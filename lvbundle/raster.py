"""Contours and images on a study's output grid, as [x, y, slice, phase]."""

import numpy as np
from scipy.ndimage import label, map_coordinates

from lvbundle.result import ENDO, EPI, Contours, radii_towards, rays
from lvbundle.study import CAVITY, MYOCARDIUM, RAS_TO_LPS, RIGHT_VENTRICLE, Cine, Plane, Study

Box = tuple[slice, slice]
WHOLE = (slice(None), slice(None))
CORNER = np.array([[0, 0], [1, 0], [0, 1]])
"""A lattice's first point and its two neighbours, from which all its points follow."""
SAME_PIXEL = 0.05
_IN_PLANE = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])


def _corner_mm(study: Study, index: int) -> np.ndarray:
    """The grid's `CORNER`, in the in-plane millimetres of one short-axis cine."""
    voxels = np.array([[*each, study.slice_number(index), 1] for each in CORNER])
    return study.short_axis[index].plane.to_plane(voxels @ (RAS_TO_LPS @ study.grid.affine)[:3].T)


def _lattice(corner: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[column, row, 2]"""
    origin, x, y = corner
    return origin + (columns[:, None] * (x - origin))[:, None] + rows[:, None] * (y - origin)


def voxels_mm(study: Study, index: int, box: Box = WHOLE) -> np.ndarray:
    """[x, y]: the grid's voxels in the in-plane millimetres of one short-axis cine, as x + iy."""
    columns, rows = (np.arange(size)[part] for size, part in zip(study.grid.shape, box, strict=False))
    return _lattice(_corner_mm(study, index), columns, rows).view(complex)[..., 0]


def label_map(study: Study, contours: Contours) -> np.ndarray:
    """Each voxel gets the label at its centre. Of a slice that is only partly ventricle, that part is kept."""
    labels = np.zeros((*study.grid.shape, study.phases), np.uint8, order="F")
    for index, (shares, centres_mm) in enumerate(zip(contours.shares, contours.centres_mm, strict=True)):
        images = np.moveaxis(labels[:, :, study.slice_number(index)], -1, 0)
        rings_mm = contours.radii_mm[index] * (shares > 0)[:, None, None]
        discs_mm = np.stack([np.zeros_like(rings_mm[:, EPI]), rings_mm.max(axis=1)], axis=1)
        box, offsets = _surroundings(study, index, centres_mm, discs_mm)
        distance, (endo, epi) = _polar(offsets, rings_mm)
        cavity, wall = distance < endo, (distance >= endo) & (distance < epi)
        for phase in np.flatnonzero(shares % 1):
            towards_cut = (offsets[phase] / _cut_side(contours, index)).real
            cavity[phase] = _least(cavity[phase], towards_cut, shares[phase])
            wall[phase] = _least(wall[phase], towards_cut / (distance[phase] + 1e-9), shares[phase])
        _paint(images[:, *box], CAVITY, cavity)
        _paint(images[:, *box], MYOCARDIUM, wall)
        if contours.right_radii_mm is not None:
            right_mm = contours.right_radii_mm[index]
            box, offsets = _surroundings(study, index, centres_mm, right_mm)
            distance, (epi, inner, outer) = _polar(offsets, np.concatenate([rings_mm[:, [EPI]], right_mm], axis=1))
            _paint(images[:, *box], RIGHT_VENTRICLE, (distance >= np.maximum(inner, epi)) & (distance < outer))
    return labels


def _surroundings(study: Study, index: int, centres_mm: np.ndarray, radii_mm: np.ndarray) -> tuple[Box, np.ndarray]:
    """The voxels about all that lies between radii [phase, inner or outer, angle], and their offsets [phase, x, y]."""
    filled = radii_mm[:, 1] > radii_mm[:, 0]
    # Radii are interpolated between rays, so each step beside a filled ray lies within its four corners.
    steps = filled | np.roll(filled, -1, axis=1)
    ends = (steps | np.roll(steps, 1, axis=1))[:, None].repeat(2, axis=1)
    points_mm = (centres_mm[:, None, None] + radii_mm[..., None] * rays(filled.shape[1]))[ends]
    box = (slice(0), slice(0))
    if len(points_mm):
        origin, *neighbours = _corner_mm(study, index)
        voxels = (points_mm - origin) @ np.linalg.inv(neighbours - origin)
        (left, top), (right, bottom) = np.clip([voxels.min(axis=0) - 1, voxels.max(axis=0) + 2], 0, None).astype(int)
        box = (slice(left, right), slice(top, bottom))
    return box, voxels_mm(study, index, box) - (centres_mm @ [1, 1j])[:, None, None]


def _polar(offsets: np.ndarray, radii_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of offsets [phase, x, y], and radii [phase, n, angle] in their directions as [n, phase, x, y]."""
    towards_mm = radii_towards(radii_mm.swapaxes(0, 1), offsets.reshape(1, len(offsets), offsets[0].size))
    return np.abs(offsets), towards_mm.reshape(len(towards_mm), *offsets.shape)


def _paint(images: np.ndarray, value: int, regions: np.ndarray) -> None:
    """Both are [phase, x, y]. A tip thinner than a voxel would leave specks, so a phase keeps its largest piece."""
    if regions.any():
        last_pieces = np.maximum.accumulate(label(regions, _IN_PLANE)[0].max(axis=(1, 2)))
        for phase in np.flatnonzero(np.diff(last_pieces, prepend=0) > 1):
            regions[phase] = largest_piece(regions[phase])
        np.copyto(images, value, where=regions)


def largest_piece(region: np.ndarray) -> np.ndarray:
    """Of a mask [x, y]."""
    pieces, count = label(region, np.ones((3, 3)))
    return region if count < 2 else pieces == np.bincount(pieces[region]).argmax()


def _cut_side(contours: Contours, index: int) -> complex:
    if contours.cut_sides is not None:
        return complex(*contours.cut_sides[index]) or 1
    walls_mm = contours.shares[index] @ (contours.radii_mm[index, :, EPI] - contours.radii_mm[index, :, ENDO])
    return complex(*-walls_mm @ rays(len(walls_mm))) or 1


def _least(region: np.ndarray, values: np.ndarray, share: float) -> np.ndarray:
    """The share of a region where the values are lowest."""
    return region & (values <= np.quantile(values[region], share)) if region.any() else region


def image_slices(study: Study) -> list[np.ndarray]:
    """[x, y, phase] for each slice of the grid. A cine that lies on the grid is not copied."""
    shape = study.grid.shape[:2]
    slices = [np.broadcast_to(np.float32(0), (*shape, study.phases))] * study.grid.shape[2]
    for index, cine in enumerate(study.short_axis):
        slices[study.slice_number(index)] = np.moveaxis(_sampled(cine, _corner_mm(study, index), shape), 0, -1)
    return slices


def image_stack(study: Study) -> np.ndarray:
    """The short-axis images on the grid."""
    return np.stack(image_slices(study), axis=2, out=np.empty((*study.grid.shape, study.phases), np.float32, "F"))


def frames_on(cine: Cine, plane: Plane) -> np.ndarray:
    """[phase, x, y]: a cine on the pixels of a parallel plane."""
    return _sampled(cine, cine.plane.to_plane(plane.to_patient(CORNER * plane.pixel_mm)), plane.shape)


def _sampled(cine: Cine, corner_mm: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """On a lattice in its plane. It is interpolated only if those are not its own pixels."""
    corner, ends = corner_mm / cine.plane.pixel_mm, [np.array([0, size - 1]) for size in shape]
    if shape == cine.plane.shape and np.abs(_lattice(corner - CORNER, *ends)).max() < SAME_PIXEL:
        return cine.frames
    pixels = np.moveaxis(_lattice(corner, *map(np.arange, shape)), -1, 0)
    return np.array([map_coordinates(frame, pixels, order=1, mode="grid-constant") for frame in cine.frames])
