"""A cine as the player takes it: its own pixels about the heart, every phase on one JPEG sheet."""

import io
import math
from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from lvbundle.io.sheet import as_grey
from lvbundle.study import Cine

CONTEXT = 1.45
"""How far a reader can zoom out, to see whether the right chamber was outlined."""
MOST_SIDE = 192
"""In pixels. A finer crop is scaled down to this."""
JPEG_BLOCK = 8
QUALITIES = (90, 80, 65, 45, 25, 10)
"""Tried in turn, until a sheet is small enough."""
MOST_FRAME_BYTES, MOST_BYTES = 8_000, 8_000_000
"""Of JPEG: for one image on average, and for all of a study's."""


@dataclass(frozen=True, eq=False)
class Window:
    """A square in patient space. On the page, points are millimetres from its centre along its axes."""

    centre_mm: np.ndarray
    axes: np.ndarray
    """[2, 3]: to the right and downwards."""
    half_mm: float

    def to_page(self, points_mm: np.ndarray) -> np.ndarray:
        """Patient points [..., 3] as [..., 2]."""
        return (points_mm - self.centre_mm) @ self.axes.T


def frame_bytes(frames: int) -> int:
    """What each of so many images may take."""
    return min(MOST_FRAME_BYTES, MOST_BYTES // frames)


def picture(cine: Cine, window: Window, most_frame_bytes: int) -> dict[str, Any]:
    """The sheet, the size of a frame on it, and the canvas matrix from a frame's pixels to the page."""
    plane, (xs, ys) = cine.plane, _crop(cine, window, CONTEXT)
    inner_xs, inner_ys = _crop(cine, window, 1)
    crop = cine.frames[:, xs, ys]
    black = crop.min()
    grey = as_grey(crop - black, cine.frames[:, inner_xs, inner_ys][:, ::4, ::4] - black)
    frames = [Image.fromarray(frame.T) for frame in grey]
    if max(frames[0].size) > MOST_SIDE:
        width, height = (min(side, MOST_SIDE) for side in frames[0].size)
        frames = [frame.resize((width, height), Image.Resampling.BICUBIC) for frame in frames]

    # A canvas counts from a pixel's corner, and a plane from its centre.
    corner_mm = (np.array([xs.start, ys.start]) - 0.5) * plane.pixel_mm
    steps_mm = np.diag(np.array(plane.pixel_mm) * crop.shape[1:] / frames[0].size)
    corner, *ends = window.to_page(plane.to_patient(np.array([corner_mm, *(corner_mm + steps_mm)])))
    columns = math.ceil(math.sqrt(len(frames)))
    return {
        "sheet": _as_jpeg(_sheet(frames, columns), most_frame_bytes * len(frames)),
        "columns": columns,
        "size": frames[0].size,
        "matrix": np.concatenate([*(ends - corner), corner]).round(5).tolist(),
        "half_mm": round(window.half_mm, 2),
    }


def _crop(cine: Cine, window: Window, scale: float) -> list[slice]:
    """Along x and y: whole JPEG blocks where the image allows, so that no frame rings into the next."""
    plane = cine.plane
    sides = np.ceil(2 * scale * window.half_mm / np.array(plane.pixel_mm) / JPEG_BLOCK) * JPEG_BLOCK
    sides = np.minimum(sides, plane.shape).astype(int)
    starts = np.round(plane.to_plane(window.centre_mm) / plane.pixel_mm - (sides - 1) / 2)
    starts = starts.clip(0, plane.shape - sides).astype(int)
    return [slice(start, start + side) for start, side in zip(starts, sides, strict=True)]


def _sheet(frames: list[Image.Image], columns: int) -> Image.Image:
    width, height = frames[0].size
    sheet = Image.new("L", (columns * width, math.ceil(len(frames) / columns) * height))
    for number, frame in enumerate(frames):
        sheet.paste(frame, (number % columns * width, number // columns * height))
    return sheet


def _as_jpeg(sheet: Image.Image, most_bytes: int) -> str:
    for quality in QUALITIES:
        encoded = io.BytesIO()
        sheet.save(encoded, "JPEG", quality=quality)
        if encoded.tell() <= most_bytes:
            break
    return f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}"
