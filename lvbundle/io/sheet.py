"""Sheets of tiles under a heading: what the overview and an evaluation's overlays have in common."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GAP, LINE = 4, 22
BACKGROUND, TEXT, FAINT, WARNING = "#111418", "#e8e8e8", "#7c8591", "#f0e442"
WALL_COLOURS = {"endocardium": "#ff9d1c", "epicardium": "#56b4e9"}
RIGHT_COLOUR = "#cc79a7"
"""Orange, sky blue and purple stay distinct for colour-blind readers."""
_GREYS = (255 * np.linspace(0, 1, 4096) ** 0.8).astype(np.uint8)
"""Looking a power up is several times as fast as taking it."""

Heading = Sequence[tuple[str, str]]
"""Each line with its colour."""
Block = tuple[str, Sequence[tuple[str, Image.Image]]]
"""A title, and square tiles with their labels."""


def as_grey(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """8 bits: black at 0, white at the brightest of a sample of the values, and the dark muscle lifted a little."""
    last, white = len(_GREYS) - 1, max(float(np.percentile(sample, 99.5)), 1e-12)
    return _GREYS.take((values.clip(0, white) * (last / white) + 0.5).astype(np.int16))


def enlarged(values: np.ndarray, box: np.ndarray, size: int) -> np.ndarray:
    """[y, x] of an image [x, y], within left, top, right and bottom. Pillow counts those from a pixel's corner."""
    source = Image.fromarray(np.ascontiguousarray(values.T, np.float32))
    return np.asarray(source.transform((size, size), Image.Transform.EXTENT, tuple(box), Image.Resampling.BILINEAR))


def grey_tile(frame: np.ndarray, box: np.ndarray, size: int) -> Image.Image:
    """With x to the right and y down, as DICOM viewers show it."""
    crop = enlarged(frame - frame.min(), box, size)
    return Image.fromarray(as_grey(crop, crop[::2, ::2]))


def heading_height(heading: Heading) -> int:
    return LINE * (len(heading) + 1)


def draw_sheet(heading: Heading, blocks: Sequence[Block], columns: int, width: int, spare: int = 0) -> Image.Image:
    """`spare` rows of pixels are left blank at the bottom."""
    top, step = heading_height(heading), blocks[0][1][0][1].width + GAP
    heights = [LINE + math.ceil(len(tiles) / columns) * step + GAP for _, tiles in blocks]
    sheet = Image.new("RGB", (width, top + sum(heights) + spare), BACKGROUND)
    draw = pen(sheet)
    for number, (line, colour) in enumerate(heading):
        draw.text((2 * GAP, 2 * GAP + number * LINE), line, colour)
    for (title, tiles), height in zip(blocks, heights, strict=True):
        draw.text((2 * GAP, top), title, TEXT)
        for index, (label, tile) in enumerate(tiles):
            x, y = GAP + index % columns * step, top + LINE + index // columns * step
            sheet.paste(tile, (x, y))
            draw.text((x + GAP, y + 2), label, TEXT, stroke_width=1, stroke_fill=BACKGROUND)
        top += height
    return sheet


def pen(sheet: Image.Image) -> ImageDraw.ImageDraw:
    """It has a font of its own, which no other thread uses."""
    draw = ImageDraw.Draw(sheet)
    draw.font = ImageFont.load_default(15)
    return draw


def as_png(sheet: Image.Image) -> bytes:
    file = io.BytesIO()
    sheet.save(file, "png", compress_level=2)
    return file.getvalue()
