"""A case's prediction and its reference, drawn on its images."""

import textwrap
from collections.abc import Sequence

import numpy as np
from nibabel.affines import voxel_sizes
from PIL import Image, ImageDraw
from scipy.ndimage import binary_erosion

from lvbundle.evaluation.trial import MEASURES, LongAxisPicture, Prediction, Row, Scan
from lvbundle.io import sheet
from lvbundle.io.sheet import FAINT, GAP, RIGHT_COLOUR, TEXT, WALL_COLOURS, WARNING, Block, Heading
from lvbundle.raster import image_slices
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

TILE, COLUMNS, PICTURE_TILE = 220, 6, 660
MARGIN = 1.25
LEGEND = "The prediction is in colour, and the reference in white."
BRIGHTNESS = 0.7
"""A little dim, so that a white line shows on the blood."""


def of_scans(row: Row, scans: Sequence[Scan], predictions: Sequence[Prediction]) -> bytes:
    """Every slice, at the reference's ED and ES, or at the prediction's where the reference has only numbers."""
    blocks: list[Block] = []
    for scan, prediction in zip(scans, predictions, strict=True):
        images = image_slices(scan.study)
        shown = sorted((drawn for drawn in scan.drawn if drawn.name), key=lambda drawn: drawn.name) or scan.drawn[:1]
        phases = [(drawn.name.upper(), drawn.phase, drawn.labels) for drawn in shown]
        if not phases:
            empty = np.zeros(scan.study.grid.shape, np.uint8)
            phases = [(name.upper(), phase, empty) for name, phase in prediction.ends.items()]
        marked = np.any([prediction.labels[..., phase] + labels for _, phase, labels in phases], axis=(0, 3))
        box = _box(np.argwhere(marked if marked.any() else ~marked), voxel_sizes(scan.study.grid.affine)[:2])
        for name, phase, labels in phases:
            tiles = [
                (str(index), _tile(frames[..., phase], prediction.labels[:, :, index, phase], labels[:, :, index], box))
                for index, frames in enumerate(images)
            ]
            blocks.append((f"{name} (phase {phase})".strip(), tiles))
    return _sheet(row, blocks)


def of_picture(row: Row, picture: LongAxisPicture, found_mm: np.ndarray) -> bytes:
    pixel_mm = np.array(picture.cine.plane.pixel_mm)
    box = _box(np.concatenate([found_mm, picture.points_mm]) / pixel_mm, pixel_mm, 2 * MARGIN)
    tile = _grey(picture.cine.frames[0], box, PICTURE_TILE)
    for points_mm, radius, colour in ((found_mm, 6, WALL_COLOURS["endocardium"]), (picture.points_mm, 3, "white")):
        for point in (points_mm / pixel_mm + 0.5 - box[:2]) / (box[2:] - box[:2]) * PICTURE_TILE:
            ImageDraw.Draw(tile).circle(tuple(point), radius, colour)
    return _sheet(row, [("Mitral valve and apex", [("", tile)])])


def _box(points_px: np.ndarray, pixel_mm: np.ndarray, margin: float = MARGIN) -> np.ndarray:
    """A square in mm round the points, as left, top, right and bottom."""
    centre = (points_px.min(axis=0) + points_px.max(axis=0) + 1) / 2
    half = margin * ((np.ptp(points_px, axis=0) + 1) * pixel_mm).max() / 2 / pixel_mm
    return np.concatenate([centre - half, centre + half])


def _grey(frame: np.ndarray, box: np.ndarray, size: int) -> Image.Image:
    return sheet.grey_tile(frame, box, size).point(lambda grey: BRIGHTNESS * grey).convert("RGB")


def _tile(frame: np.ndarray, found: np.ndarray, reference: np.ndarray, box: np.ndarray) -> Image.Image:
    tile = _grey(frame, box, TILE)
    for labels, width in ((found, 2), (reference, 1)):
        outlines = {
            RIGHT_COLOUR: labels == RIGHT_VENTRICLE,
            WALL_COLOURS["epicardium"]: np.isin(labels, (CAVITY, MYOCARDIUM)) & (MYOCARDIUM in labels),
            WALL_COLOURS["endocardium"]: labels == CAVITY,
        }
        for colour, region in outlines.items():
            if not region.any():
                continue
            inside = sheet.enlarged(region, box, TILE) > 0.5
            line = Image.fromarray(inside & ~binary_erosion(inside, iterations=width))
            tile.paste(colour if labels is found else "white", mask=line)
    return tile


def _heading(row: Row) -> Heading:
    scores = row.scores
    numbers = [f"{name} {value:.3f}" for name, value in scores.items() if name.startswith("dice_cavity_")]
    numbers += (f"{name} {value:.1f}" for name, value in scores.items() if name.endswith("_error_mm"))
    measures = (
        f"{title}: {scores[name]:.1f} against {scores[f'{name}_reference']:.1f}"
        for name, title in MEASURES.items()
        if name in scores
    )
    lines = [(f"{row.case}    {row.status}", TEXT), ("    ".join(numbers), TEXT), ("    ".join(measures), TEXT)]
    lines += [(row.message, WARNING), (LEGEND, FAINT)]
    return [(line, colour) for text, colour in lines for line in textwrap.wrap(text, COLUMNS * TILE // 8)]


def _sheet(row: Row, blocks: list[Block]) -> bytes:
    return sheet.as_png(sheet.draw_sheet(_heading(row), blocks, COLUMNS, COLUMNS * (TILE + GAP) + GAP))
