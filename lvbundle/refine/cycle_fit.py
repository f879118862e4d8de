"""One set of contours from a quick look at every phase and a close one at ED and ES."""

from dataclasses import replace

import numpy as np

from lvbundle.refine.extent import Extent, once_a_cycle, settled
from lvbundle.refine.outlines import Outlines
from lvbundle.refine.smoothing import smooth
from lvbundle.result import ENDO, EPI, Contours, area_mm2, rays
from lvbundle.study import Study

CENTRE_HARMONICS, TIME_HARMONICS = 4.0, 5.0
LEAST_RIGHT_AREA_MM2 = 40.0
"""In the zoomed frame."""
LEAST_PIXELS = 3.0
SEPTAL_GAP_MM = 1.5
"""The right ventricle touches a wall that it comes this near to."""
LEAST_SHARE_OF_ENDS = 0.5
"""Between ED and ES, no radius falls below this share of what they imply."""


def carry_to_base(study: Study, outlines: Outlines, extent: Extent, trust: np.ndarray) -> Outlines:
    """Basal slices take their neighbour's left ventricle, as far as they lack `trust` [slice, phase] in their own."""
    centres, radii = outlines.centres_mm.copy(), outlines.radii_mm.copy()
    for index, inner in extent.towards_base:
        source, target = study.short_axis[inner].plane, study.short_axis[index].plane
        x, y = source.axes @ target.axes[0]
        turned = np.roll(radii[inner], -round(np.arctan2(y, x) / (2 * np.pi) * radii.shape[-1]), axis=-1)
        doubt = 1 - trust[index]
        centres[index] += doubt[:, None] * (target.to_plane(source.to_patient(centres[inner])) - centres[index])
        radii[index] += doubt[:, None, None] * (turned - radii[index])
    return replace(outlines, centres_mm=centres, radii_mm=radii)


def steadied(outlines: Outlines, periodic: bool) -> Outlines:
    def in_time(values: np.ndarray, harmonics: float = TIME_HARMONICS) -> np.ndarray:
        return smooth(values.swapaxes(0, 1), harmonics, periodic=periodic).swapaxes(0, 1)

    weights = outlines.right_widths_mm + 0.05
    middles = in_time(outlines.right_middles_mm * weights) / np.maximum(in_time(weights), 1e-3)
    least, most = (extreme(outlines.right_middles_mm, axis=1, keepdims=True) for extreme in (np.min, np.max))
    return Outlines(
        in_time(outlines.centres_mm, CENTRE_HARMONICS),
        in_time(outlines.radii_mm).clip(min=0),
        middles.clip(least, most),
        in_time(outlines.right_widths_mm).clip(min=0),
        outlines.logits,
    )


def fit_cycle(
    study: Study, quick: Outlines, close: Outlines, ends: list[int], filling: np.ndarray, extent: Extent, zoom: float
) -> Contours:
    """Equal to `close` at its phases `ends`. In between, `quick` is corrected by what it missed at either end."""
    slices, weights = len(close.logits), np.stack([filling, 1 - filling], axis=1)

    def between(values: np.ndarray) -> np.ndarray:
        return np.einsum("pe,se...->sp...", weights, values)

    def corrected(rough: np.ndarray, exact: np.ndarray, floor: bool = True) -> np.ndarray:
        values = rough + between(exact - rough[:, ends])
        return np.maximum(values, LEAST_SHARE_OF_ENDS * between(exact)) if floor else values

    radii = corrected(quick.radii_mm, close.radii_mm)
    shares = extent.shares(filling)
    # The apex closes by shrinking; only the base is cut off.
    apical = ~np.isin(np.arange(slices), [index for index, _ in extent.towards_base])
    radii[apical] *= np.sqrt(shares[apical])[..., None, None]
    # What is smaller than a few pixels would come and go in the mask, and a wall under one thick would fall apart.
    pixels_mm = np.array([max(cine.plane.pixel_mm) for cine in study.short_axis])[:, None, None]
    least_mm2 = LEAST_PIXELS * pixels_mm[..., 0] ** 2
    shares[apical] = once_a_cycle(area_mm2(radii[:, :, EPI]), least_mm2)[apical]
    radii[apical, :, ENDO] *= once_a_cycle(area_mm2(radii[:, :, ENDO]), least_mm2)[apical, :, None]
    radii[:, :, EPI] = np.maximum(radii[:, :, EPI], radii[:, :, ENDO] + np.minimum(pixels_mm, radii[:, :, ENDO]))

    held = _right_slices(close, extent, zoom)
    only_once = (close.right_widths_mm * held[..., None]).sum(axis=1)
    leaving = _sectors(only_once, held @ np.stack([settled(filling), 1 - settled(filling)]))
    widths = np.where(held.all(axis=1)[:, None, None], corrected(quick.right_widths_mm, close.right_widths_mm), leaving)
    close = replace(close, right_widths_mm=close.right_widths_mm * held[..., None])
    middles = _right_middles(quick, close, ends, weights)
    widths *= once_a_cycle(2 * np.pi * (middles * widths).mean(axis=-1), 2 * least_mm2)[..., None]
    inner, outer = middles - widths / 2, middles + widths / 2
    inner = np.where((inner < radii[:, :, EPI] + SEPTAL_GAP_MM / zoom) & (widths > 0), radii[:, :, EPI], inner)
    right = np.stack([inner, np.where(widths > 0, np.maximum(outer, inner), inner)], axis=2)
    return Contours(corrected(quick.centres_mm, close.centres_mm, floor=False), radii, shares, right)


def _right_slices(close: Outlines, extent: Extent, zoom: float) -> np.ndarray:
    """[slice, ED or ES]: the unbroken run about the right ventricle's largest slice, within the left one's."""
    kept = np.zeros(close.logits.shape)
    for end, run in enumerate(extent.runs):
        areas = close.right_areas_mm2[run, end] * zoom**2
        breaks = np.cumsum(areas < LEAST_RIGHT_AREA_MM2)
        kept[run, end] = (areas >= LEAST_RIGHT_AREA_MM2) & (breaks == breaks[areas.argmax()])
    return kept


def _sectors(widths_mm: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """[slice, phase, angle]: the middle `shares` [slice, phase] of crescents [slice, angle], by area."""
    directions = rays(widths_mm.shape[-1])
    centrality = widths_mm @ directions @ directions.T
    nearer = (centrality[:, None] > centrality[..., None]) @ widths_mm[..., None]
    wanted = shares[..., None] * widths_mm.sum(axis=1)[:, None, None]
    return np.clip(wanted - nearer.mT, 0, widths_mm[:, None])


def _right_middles(quick: Outlines, close: Outlines, ends: list[int], weights: np.ndarray) -> np.ndarray:
    """The close look's, moved as the quick one's move. A ray counts at ED or ES as far as it meets the ventricle."""
    say = weights[None, :, :, None] * (close.right_widths_mm[:, None] + 1e-3)
    moves = quick.right_middles_mm[:, :, None] - quick.right_middles_mm[:, None, ends]
    seen = np.minimum(quick.right_widths_mm[:, :, None], quick.right_widths_mm[:, None, ends]).clip(max=1)
    return (say * (close.right_middles_mm[:, None] + seen * moves)).sum(axis=2) / say.sum(axis=2)
