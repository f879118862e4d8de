"""How far a long axis lies from where the stack puts the heart, as when breath-holds differ.

Where a view crosses a slice, both show the cavity's wall. The shift is the one that makes them agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from lvbundle.result import ENDO, Contours, radii_towards
from lvbundle.study import Plane, Study

BELOW_VALVE_MM = 12.0
"""Nearer the mitral points the outline follows the valve. Like all lengths here, in the zoomed frame."""
LEAST_SLICES = 3
OUTLIER_MM = 1.5
STARTS_MM = ((0, 4, 0, 4), (0, -4, 0, -4), (0, 4, 0, -8), (0, -4, 0, 8))
USUAL_MM = np.array([1.5, 5.0, 5.0, 5.0])
"""The expected size of the margin between the two networks' habits of drawing, and of each part of a shift."""
LEAST_NOISE_MM = 0.05
STEP_MM = 1e-7
"""Of the finite differences that give the fit its slopes."""
SHARED_ERROR = 2.5
"""Errors are alike along a wall and in both phases, so the gaps say less than their number suggests."""
CONVINCING = 1.5
"""A shift is believed from this many standard errors."""


@dataclass(frozen=True, eq=False)
class View:
    """What was found in one long-axis cine, in patient space."""

    plane: Plane
    mitral_points_mm: np.ndarray
    """[phase, 2, 3]"""
    outlines_mm: np.ndarray
    """[phase, point, 3], round the cavity."""

    @property
    def apex_mm(self) -> np.ndarray:
        """[phase, 3]: the part of the outline farthest from the mitral midpoint."""
        distances = np.linalg.norm(self.outlines_mm - self.mitral_points_mm.mean(axis=1, keepdims=True), axis=-1)
        weights = (distances - 0.98 * distances.max(axis=1, keepdims=True)).clip(min=1e-9)[..., None]
        return (weights * self.outlines_mm).sum(axis=1) / weights.sum(axis=1)

    def moved(self, shift_mm: np.ndarray) -> "View":
        return replace(self, mitral_points_mm=self.mitral_points_mm + shift_mm, outlines_mm=self.outlines_mm + shift_mm)


@dataclass(frozen=True, eq=False)
class Alignment:
    shift_mm: np.ndarray
    """To add to the view's points: only as much of the best shift as the outlines bear out."""
    unproven_mm: float
    """What the best shift has along the axis beyond that."""
    misfit_mm: float
    """The median distance that remains between the two walls; infinite if too few slices cross the view."""


def align(
    study: Study, contours: Contours, view: View, phases: list[int], to_apex: np.ndarray, zoom: float
) -> Alignment:
    """A shift through the view's own plane only narrows the cavity in it, as a habit of drawing does too.

    Both are therefore fitted, so that they do not pass for another shift, but neither is applied.
    """
    sideways = np.cross(view.plane.normal, to_apex)
    sideways /= np.linalg.norm(sideways)
    directions = np.array([np.cross(to_apex, sideways), sideways, to_apex]) / zoom
    comparisons = [_comparison(study, contours, view, phase, to_apex, zoom) for phase in dict.fromkeys(phases)]

    def gaps_mm(values: np.ndarray) -> np.ndarray:
        """For each row of a margin, and a shift through the view, sideways and along the axis; missing values are 0."""
        shifts_mm = values[:, 1:] @ directions[: values.shape[1] - 1]
        return np.concatenate([compare(shifts_mm) for compare in comparisons], axis=1) * zoom - values[:, :1]

    def fit(start: Sequence[float] | np.ndarray, noise_mm: float) -> OptimizeResult:
        steps = np.eye(len(start) + 1, len(start), k=-1) * STEP_MM

        @lru_cache(maxsize=1)
        def residuals(*values: float) -> np.ndarray:
            """There, and a step along each value: all at once cost little more than one."""
            gaps = gaps_mm(values + steps)
            softened = np.where(np.isnan(gaps), 0, gaps / (1 + np.square(gaps / OUTLIER_MM)) ** 0.25)
            return np.concatenate([softened, (values + steps) * noise_mm / USUAL_MM[: len(values)]], axis=1)

        def slopes(values: np.ndarray) -> np.ndarray:
            return (residuals(*values)[1:] - residuals(*values)[0]).T / STEP_MM

        return least_squares(lambda values: residuals(*values)[0], start, slopes, ftol=1e-3, x_scale=1.0)

    def misfit(values: np.ndarray, average: Callable[[np.ndarray], np.floating]) -> float:
        gaps = np.abs(gaps_mm(values[None]))
        enough = np.isfinite(gaps).sum() >= 2 * LEAST_SLICES * len(comparisons)
        return float(average(gaps[np.isfinite(gaps)])) if enough else np.inf

    # The worse the outlines can be made to match, the less they may move the view.
    fits = [fit(start, LEAST_NOISE_MM) for start in STARTS_MM]
    best = min(fits, key=lambda each: misfit(each.x, np.mean))
    noise_mm = LEAST_NOISE_MM + SHARED_ERROR * misfit(best.x, np.mean)
    if np.isinf(noise_mm):
        return Alignment(np.zeros(3), 0.0, np.inf)
    best = fit(best.x, noise_mm)
    chosen = fit(best.x[:2], noise_mm)
    for freer in (fit(best.x[:3], noise_mm), best):
        if 2 * (chosen.cost - freer.cost) > (CONVINCING * noise_mm) ** 2:
            chosen = freer
    applied = np.append(chosen.x[2:], (0, 0))[:2]
    misfit_mm = misfit(chosen.x, np.median)
    return Alignment(applied @ directions[1:], float(abs(best.x[3] - applied[1])) / zoom, misfit_mm / zoom)


def _comparison(
    study: Study, contours: Contours, view: View, phase: int, to_apex: np.ndarray, zoom: float
) -> Callable[[np.ndarray], np.ndarray]:
    """From shifts [n, 3] to how far the view's two walls lie outside each slice's; NaN where that says nothing."""
    outline, mitral = view.outlines_mm[phase], view.mitral_points_mm[phase]
    planes = [cine.plane for cine in study.short_axis]
    depths = np.array([plane.origin_mm for plane in planes]) @ to_apex
    holding = np.flatnonzero(contours.drawn[:, phase])
    top = max((mitral @ to_apex).max(), depths[holding].min()) + BELOW_VALVE_MM / zoom
    used = np.flatnonzero(depths > top)

    # From the tip, the outline runs up to the base either way round.
    outline = np.roll(outline, -int((outline @ to_apex).argmax()), axis=0)
    highest = int((outline @ to_apex).argmin())
    sides = (outline[: highest + 1], np.concatenate([outline[:1], outline[: highest - 1 : -1]]))
    heights = [np.maximum.accumulate(-side @ to_apex) for side in sides]

    centres = np.array(
        [plane.to_patient(centre) for plane, centre in zip(planes, contours.centres_mm[:, phase], strict=True)]
    )
    axes = np.array([plane.axes for plane in planes])[used]
    radii = (contours.radii_mm[:, phase, ENDO] * contours.drawn[:, phase, None])[used]

    def compare(shifts_mm: np.ndarray) -> np.ndarray:
        wanted = (shifts_mm @ to_apex)[:, None] - depths[used]
        walls = np.array(
            [[np.interp(wanted, at, axis) for axis in side.T] for side, at in zip(sides, heights, strict=True)]
        )
        x, y = np.einsum("sij,wjns->iwns", axes, walls + shifts_mm.T[..., None] - centres[used].T[:, None])
        radius = radii_towards(radii, (x + 1j * y).reshape(2 * len(shifts_mm), -1).T).T.reshape(x.shape)
        # A slice without a cavity has no centre to measure from; and one past the view's tip may lie beside it.
        gaps = np.where(radius > 0, np.hypot(x, y) - radius, np.hypot(x[0] - x[1], y[0] - y[1]) / 2)
        return np.where((wanted < heights[0][0]) & (gaps >= 0), np.nan, gaps).swapaxes(0, 1).reshape(len(shifts_mm), -1)

    return compare
