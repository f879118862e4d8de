"""`overview.png`: the contours at ED and ES on every slice, and the volume curve."""

import math
import textwrap

import numpy as np
from PIL import Image, ImageDraw

from lvbundle.io.sheet import (
    FAINT,
    GAP,
    RIGHT_COLOUR,
    TEXT,
    WALL_COLOURS,
    WARNING,
    Heading,
    draw_sheet,
    grey_tile,
    heading_height,
    pen,
)
from lvbundle.result import EPI, Result

TILE, MOST_COLUMNS, LEAST_WIDTH, CURVE_HEIGHT = 176, 8, 1000, 240
OVERSAMPLING = 2
"""Pillow draws no smooth lines."""
MARGIN = 1.15


def draw_overview(result: Result, name: str) -> Image.Image:
    slices, has_curve = range(len(result.study.short_axis)), result.study.phases > 1
    columns = math.ceil(len(slices) / math.ceil(len(slices) / MOST_COLUMNS))
    width = max(columns * (TILE + GAP) + GAP, LEAST_WIDTH)
    heading, square = _heading(result, name, width // 9), heart_square(result)
    blocks = [
        (f"{end} (phase {phase})", [(slice_label(result, i, phase), _tile(result, i, phase, *square)) for i in slices])
        for end, phase in result.phases.named.items()
    ]
    sheet = draw_sheet(heading, blocks, columns, width, CURVE_HEIGHT * has_curve)
    draw = pen(sheet)
    legend = WALL_COLOURS | ({} if result.contours.right_radii_mm is None else {"right ventricle": RIGHT_COLOUR})
    for number, (wall, colour) in enumerate(legend.items()):
        draw.text((width - 115 * (len(legend) - number), heading_height(heading)), wall, colour)
    if has_curve:
        _curve(draw, result, (70, sheet.height - CURVE_HEIGHT + 35, width - 40, sheet.height - 45))
    return sheet


def slice_label(result: Result, index: int, phase: int, gap: str = "    ") -> str:
    share = result.contours.shares[index, phase]
    return f"{result.study.slice_number(index)}" + f"{gap}{share:.0%} counted" * bool(share % 1)


def plane_aside(result: Result) -> str | None:
    """What the volumes would be had the mitral plane been judged the other way."""
    if (plane := result.mitral_plane) and result.provenance.volume_rule == "discs":
        word, other = ("Without", plane.without_plane) if plane.applied else ("With", plane.with_plane)
        if other and other.edv_ml is not None:
            return f"{word} the mitral plane: EDV {other.edv_ml:.0f} mL, ESV {other.esv_ml:.0f} mL"
    return None


def _heading(result: Result, name: str, letters: int) -> Heading:
    lv = result.left_ventricle
    numbers = (
        f"Volume {lv.volume_curve_ml[0]:.0f} mL"
        if lv.ef_percent is None
        else f"EDV {lv.edv_ml:.0f} mL    ESV {lv.esv_ml:.0f} mL    SV {lv.sv_ml:.0f} mL    EF {lv.ef_percent:.1f}%"
    )
    aside, edited = plane_aside(result), "    Edited by a reader" if result.edits else ""
    return [
        (f"{name}    (lvbundle {result.provenance.version}: research software, not a certified device)", FAINT),
        (f"{numbers}    Mass {lv.mass_g:.0f} g    Quality: {result.quality.status}{edited}", TEXT),
        *([(aside, FAINT)] if aside else []),
        *((line, WARNING) for flag in result.quality.flags for line in textwrap.wrap(flag.message, letters)),
    ]


def heart_square(result: Result) -> tuple[np.ndarray, float]:
    """The centre in patient space, and half the side, of a square that shows both ventricles in every slice.

    One serves all slices, so that a shift between breath-holds shows.
    """
    study, contours, ed = result.study, result.contours, result.phases.ed or 0
    held = np.flatnonzero(contours.drawn[:, ed]).tolist()
    outlines_mm = [
        study.short_axis[index].plane.to_patient(outline_mm)
        for index in held
        for outline_mm in (contours.points_mm(index, ed)[EPI], *contours.right_points_mm(index, ed))
    ]
    plane = study.short_axis[held[len(held) // 2]].plane
    low_mm, high_mm = np.percentile(plane.to_plane(np.concatenate(outlines_mm)), [0.2, 99.8], axis=0)
    around_left_mm = 1.6 * np.percentile(contours.radii_mm[held, ed, EPI], 98)
    return plane.to_patient((low_mm + high_mm) / 2), float(max(around_left_mm, *MARGIN * (high_mm - low_mm) / 2))


def _tile(result: Result, index: int, phase: int, centre_mm: np.ndarray, half_mm: float) -> Image.Image:
    study, contours = result.study, result.contours
    cine, size = study.short_axis[index], TILE * OVERSAMPLING
    corner_mm, pixel_mm = cine.plane.to_plane(centre_mm) - half_mm, np.array(cine.plane.pixel_mm)

    # Pillow counts from a pixel's corner, and the contours from its centre.
    box = np.concatenate([corner_mm / pixel_mm, (corner_mm + 2 * half_mm) / pixel_mm]) + 0.5
    tile = grey_tile(cine.frames[phase], box, TILE).resize((size, size), Image.Resampling.NEAREST).convert("RGB")
    lines = [(RIGHT_COLOUR, points_mm) for points_mm in contours.right_points_mm(index, phase)]
    if contours.shares[index, phase] > 0:
        lines += zip(WALL_COLOURS.values(), contours.points_mm(index, phase), strict=True)
    for colour, points_mm in lines:
        points = (points_mm - corner_mm) * size / (2 * half_mm) - 0.5
        ImageDraw.Draw(tile).line([*points.ravel().tolist(), *points[0]], colour, width=3, joint="curve")
    return tile.reduce(OVERSAMPLING)


def volume_ticks_ml(most_ml: float) -> np.ndarray:
    """A few round values, from 0 to this or just beyond."""
    tick = next((tick for tick in (1, 2, 5, 10, 25, 50, 100, 250) if most_ml <= 5 * tick), most_ml)
    return np.arange(math.ceil(most_ml / tick) + 1) * tick


def _curve(draw: ImageDraw.ImageDraw, result: Result, box: tuple[int, int, int, int]) -> None:
    left, top, right, bottom = box
    volumes = np.array(result.left_ventricle.volume_curve_ml)
    ticks = volume_ticks_ml(volumes.max())
    draw.text((2 * GAP, top - 32), "Cavity volume (mL) by phase", TEXT)
    for value, y in zip(ticks, np.linspace(bottom, top, len(ticks)), strict=True):
        draw.line([(left, y), (right, y)], "#2a3038")
        draw.text((left - 14, y), f"{value:.0f}", FAINT, anchor="rm")
    xs = np.linspace(left, right, len(volumes))
    points = list(zip(xs, bottom - volumes / ticks[-1] * (bottom - top), strict=True))
    draw.line(points, WALL_COLOURS["endocardium"], width=2, joint="curve")
    for phase in range(0, len(volumes), math.ceil(len(volumes) / 30)):
        draw.text((xs[phase], bottom + 8), str(phase), FAINT, anchor="mt")
    for label, phase in result.phases.named.items():
        x, y = points[phase]
        draw.ellipse((x - 4, y - 4, x + 4, y + 4), TEXT)
        draw.text((x, y + 8), label, TEXT, anchor="mt")
