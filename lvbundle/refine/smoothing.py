"""Outliers (T12) and periodic cubic smoothing splines (T13)."""

from functools import cache

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import expit

from lvbundle.cycle import LEAST_PHASES
from lvbundle.result import rays

USUAL_PHASES = 25
OUTLIER_WEIGHT = 1e-4


@cache
def _roughness(count: int, periodic: bool) -> np.ndarray:
    """K, such that g'Kg is the integral of the squared second derivative of the cubic spline through g."""
    identity = np.eye(count)
    neighbours = np.roll(identity, 1, axis=1) + np.roll(identity, -1, axis=1)
    inner = slice(None) if periodic else slice(1, -1)
    second_difference = (neighbours - 2 * identity)[inner]
    overlap = ((neighbours + 4 * identity) / 6)[inner, inner]
    return second_difference.T @ np.linalg.solve(overlap, second_difference)


def smooth(
    values: np.ndarray, harmonics: float, outliers: np.ndarray | None = None, periodic: bool = True
) -> np.ndarray:
    """The smoothing spline along the first axis. It halves that many cycles, and ignores `outliers` [count]."""
    count = len(values)
    if count < LEAST_PHASES:
        return values
    weights = np.ones(count) if outliers is None else np.where(outliers, OUTLIER_WEIGHT, 1.0)
    stiffness = (count / (2 * np.pi * harmonics)) ** 4
    operator = np.linalg.solve(np.diag(weights) + stiffness * _roughness(count, periodic), np.diag(weights))
    return np.einsum("ij,j...->i...", operator, values)


def centre_outliers(centres_mm: np.ndarray, jump_mm: float, periodic: bool) -> np.ndarray:
    """[phase]: centres that lie a jump away from the phases around them."""
    if len(centres_mm) < LEAST_PHASES:
        return np.zeros(len(centres_mm), bool)
    around = median_filter(centres_mm, size=(5, 1), mode="wrap" if periodic else "nearest")
    return np.linalg.norm(centres_mm - around, axis=1) > jump_mm * max(1, USUAL_PHASES / len(centres_mm))


def radius_jumps_mm(radii_mm: np.ndarray) -> np.ndarray:
    """The distance from each contour point [..., angle] to the next."""
    points = radii_mm * (rays(radii_mm.shape[-1]) @ [1, 1j])
    return np.abs(np.roll(points, -1, axis=-1) - points)


def jump_limit_mm(median_radius_mm: np.ndarray, a: float, b: float, c: float, d: float) -> np.ndarray:
    return d * expit(b * (median_radius_mm + a)) + c


def radius_outliers(radii_mm: np.ndarray, sigmoid: tuple[float, float, float, float]) -> np.ndarray:
    """[..., angle]: both ends of every jump that is too large for a contour of that size."""
    jumps = radius_jumps_mm(radii_mm) > jump_limit_mm(np.median(radii_mm, axis=-1, keepdims=True), *sigmoid)
    return jumps | np.roll(jumps, 1, axis=-1)


def smooth_round(radii_mm: np.ndarray, outliers: np.ndarray, harmonics: float) -> np.ndarray:
    """Smooth each contour [..., angle] round the circle."""
    smoothed = np.moveaxis(smooth(np.moveaxis(radii_mm, -1, 0), harmonics), 0, -1)
    for contour in map(tuple, np.argwhere(outliers.any(axis=-1))):
        smoothed[contour] = smooth(radii_mm[contour], harmonics, outliers[contour])
    return smoothed
