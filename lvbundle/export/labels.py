"""The mask and its outlines, on each source image's own pixels."""

from dataclasses import dataclass

import numpy as np
from contourpy import FillType, contour_generator
from PIL.ImageColor import getrgb
from scipy.ndimage import affine_transform

from lvbundle.io.sheet import RIGHT_COLOUR, WALL_COLOURS
from lvbundle.result import ENDO, EPI, Result
from lvbundle.study import CAVITY, MYOCARDIUM, RAS_TO_LPS, RIGHT_VENTRICLE, Study

COLOURS = {
    label: getrgb(colour)[:3]
    for label, colour in zip((CAVITY, MYOCARDIUM, RIGHT_VENTRICLE), (*WALL_COLOURS.values(), RIGHT_COLOUR), strict=True)
}


@dataclass(frozen=True)
class Border:
    name: str
    labels: tuple[int, ...]
    """What it encloses, the outermost last."""
    wall: int | None
    """Its place in `Contours.radii_mm`."""

    @property
    def colour(self) -> tuple[int, int, int]:
        return COLOURS[self.labels[-1]]


BORDERS = (
    Border("LV endocardium", (CAVITY,), ENDO),
    Border("LV epicardium", (CAVITY, MYOCARDIUM), EPI),
    Border("RV endocardium", (RIGHT_VENTRICLE,), None),
)


def source_labels(study: Study, mask: np.ndarray, index: int, phase: int) -> np.ndarray:
    """[x, y] of one short-axis cine: each pixel gets the label of the nearest voxel."""
    plane, labels = study.short_axis[index].plane, mask[:, :, study.slice_number(index), phase]
    corners_mm = plane.to_patient(np.array([[0, 0], [1, 0], [0, 1]]) * plane.pixel_mm)
    to_grid = np.linalg.inv(RAS_TO_LPS @ study.grid.affine)[:2]
    origin, x, y = corners_mm @ to_grid[:, :3].T + to_grid[:, 3]
    steps = np.column_stack([x - origin, y - origin])
    if plane.shape == labels.shape and (np.abs(origin) + np.abs(steps - np.eye(2)) @ plane.shape).max() < 0.5:
        return labels
    return affine_transform(labels, steps, origin, plane.shape, order=0, mode="grid-constant")


def outlines_mm(result: Result, mask: np.ndarray, index: int, phase: int) -> dict[Border, list[np.ndarray]]:
    """Closed polygons [point, 2] in one image's in-plane millimetres. They enclose what the mask holds.

    The sub-pixel contours do so only where the whole slice counts and no reader has redrawn it.
    """
    study, contours = result.study, result.contours
    labels, pixel_mm = source_labels(study, mask, index, phase), study.short_axis[index].plane.pixel_mm
    redrawn = result.edits is not None and (study.slice_number(index), phase) in result.edits.images
    outlines = {}
    for border in BORDERS:
        if not (region := np.isin(labels, border.labels)).any():
            continue
        if border.wall is not None and contours.shares[index, phase] == 1 and not redrawn:
            outlines[border] = [contours.points_mm(index, phase)[border.wall]]
        else:
            outlines[border] = [polygon * pixel_mm for polygon in _traced(region)]
    return outlines


def _traced(region: np.ndarray) -> list[np.ndarray]:
    """A polygon for each piece, midway between the pixels within it and those without."""
    tracer = contour_generator(z=np.pad(region.T, 1).astype(float), fill_type=FillType.OuterOffset)
    polygons = []
    for points, offsets in zip(*tracer.filled(0.5, 2), strict=True):
        polygon, *holes = (ring[:-1] - 1 for ring in np.split(points, offsets[1:-1]))
        for hole in holes:  # DICOM's keyhole: in and out again along one line.
            apart = np.linalg.norm(polygon[:, None] - hole, axis=-1)
            outer, inner = np.unravel_index(apart.argmin(), apart.shape)
            polygon = np.concatenate([polygon[: outer + 1], hole[inner:], hole[: inner + 1], polygon[outer:]])
        polygons.append(polygon)
    return polygons
