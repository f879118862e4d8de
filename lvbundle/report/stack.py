"""The short-axis slices and their contours, for the player."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from lvbundle.io.overview import heart_square
from lvbundle.report.pictures import Window, picture
from lvbundle.result import Contours, Result

STEP_MM = 0.02
"""The unit of the outlines, which are 16-bit integers."""


def short_axes(result: Result, frame_bytes: int) -> list[dict[str, Any]]:
    """All lie as most of them are stored, so that one which was turned or mirrored does not jump."""
    study, contours = result.study, result.contours
    axes = np.array([cine.plane.axes for cine in study.short_axis])
    usual = axes[np.abs(axes[:, None] - axes).sum(axis=(1, 2, 3)).argmin()]
    centre_mm, half_mm = heart_square(result)
    window = Window(centre_mm, usual, half_mm)
    edited = result.edits.images if result.edits else ()
    return [
        {
            **picture(cine, window, frame_bytes),
            "number": study.slice_number(index),
            "shares": contours.shares[index].tolist(),
            "edited": [phase for number, phase in edited if number == study.slice_number(index)],
            "outlines": list(_outlines(result, index, window)),
        }
        for index, cine in enumerate(study.short_axis)
    ]


def _outlines(result: Result, index: int, window: Window) -> Iterator[dict[str, Any]]:
    """For each phase."""
    contours, plane = result.contours, result.study.short_axis[index].plane
    origin, axes = window.to_page(plane.origin_mm) / STEP_MM, plane.axes @ window.axes.T / STEP_MM

    def packed(points_mm: np.ndarray) -> str:
        return b64encode((origin + points_mm @ axes).round().astype("<i2").tobytes()).decode()

    for phase, (share, leaving) in enumerate(zip(contours.shares[index], _leaving(contours, index), strict=True)):
        right = [*map(packed, contours.right_points_mm(index, phase))]
        yield {
            "walls": [*map(packed, contours.points_mm(index, phase) if share > 0 else ())],
            "right": right,
            "rightInPart": bool(right) and leaving,
        }


def _leaving(contours: Contours, index: int) -> list[bool]:
    """By phase. Of a slice that the right ventricle leaves in some phase, only a sector stands for it on the way."""
    if contours.right_radii_mm is None:
        return [False] * contours.shares.shape[1]
    filled = (np.ptp(contours.right_radii_mm[index], axis=1) > 0).sum(axis=1)
    return ((filled.min() == 0) & (filled < filled.max())).tolist()
