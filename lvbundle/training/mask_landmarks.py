"""The mitral points and the apex, derived from a long-axis mask of the cavity."""

import numpy as np
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter

OUTLINE_POINTS = 160
CORNER_REACH = 6
"""A corner's angle is measured between the points this many steps to either side."""
CROOKEDNESS_PENALTY = 25.0
LEAST_AXIS_SHARE = 0.85
"""Of the longest diameter. A straight septum can look like the mitral edge, but faces a short axis."""


def landmarks_from_mask(mask: np.ndarray) -> np.ndarray:
    """[one mitral point, the other, apex] in pixel indices.

    The mitral edge is the straightest stretch of the outline that has a corner at each end and faces the
    far end of the cavity. The apex is the part of the outline farthest from its middle.
    """
    outline = _outline(mask)
    points = outline[:, 0] + 1j * outline[:, 1]
    turn = np.abs(np.angle((np.roll(points, -CORNER_REACH) - points) / (points - np.roll(points, CORNER_REACH))))
    diameter = np.abs(points[:, None] - points).max()

    starts = np.arange(OUTLINE_POINTS)
    candidates = []
    for span in range(OUTLINE_POINTS // 14, OUTLINE_POINTS // 3):
        stretches = points[(starts[:, None] + np.arange(span + 1)) % OUTLINE_POINTS]
        chords, middles = stretches[:, -1] - points, (stretches[:, -1] + points) / 2
        crookedness = np.abs(((stretches - points[:, None]) / chords[:, None]).imag).mean(axis=1)
        axes = points[np.abs(points - middles[:, None]).argmax(axis=1)] - middles
        facing = np.abs(np.sin(np.angle(axes / chords)))
        score = np.sqrt(turn * np.roll(turn, -span)) * 2 - CROOKEDNESS_PENALTY * crookedness
        score += 2 * facing + 4 * np.abs(axes) / diameter + 3 * np.abs(chords) / diameter
        score -= 20 * np.clip(LEAST_AXIS_SHARE - np.abs(axes) / diameter, 0, None)
        candidates.append((score.max(), stretches[score.argmax(), [0, -1]]))
    corners = max(candidates, key=lambda candidate: candidate[0])[1]

    distances = np.abs(points - corners.mean())
    apex = np.average(points, weights=np.clip(distances - 0.98 * distances.max(), 0, None))
    return np.array([[point.real, point.imag] for point in (*corners, apex)])


def _outline(mask: np.ndarray) -> np.ndarray:
    """The longest sub-pixel outline, in even steps."""
    smooth = gaussian_filter(np.pad(mask, 4).astype(float), 0.7)
    line = max(map(np.asarray, contour_generator(z=smooth.T).lines(0.5)), key=len) - 4
    along = np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])
    steps = np.linspace(0, along[-1], OUTLINE_POINTS, endpoint=False)
    return np.stack([np.interp(steps, along, coordinate) for coordinate in line.T], axis=1)
