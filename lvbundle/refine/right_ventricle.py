"""The right ventricle through the cycle, and what its base says of the left one's."""

from dataclasses import replace

import numpy as np

from lvbundle.refine.extent import Extent, once_a_cycle, settled
from lvbundle.refine.outlines import Cycle, Outlines, crescent_area_mm2
from lvbundle.result import rays

LEAST_RIGHT_AREA_MM2 = 40.0
"""In the zoomed frame."""
SEPTAL_GAP_MM = 1.5
"""The right ventricle touches a wall that it comes this near to."""
MOST_ABOVE_MM = (11.0, 21.0)
"""At ED and ES, in true mm, which is lenient to children.

In none of ACDC's training stacks do the left ventricle's slices reach farther above the right's.
"""
MOST_DOUBT = 6.0


def above_right_ventricle(found: Outlines, depths_mm: np.ndarray, zoom: float, both_phases: bool) -> np.ndarray:
    """[slice, ED or ES]: logits against the left ventricle, one for each millimetre that a slice lies too high."""
    seen = found.right_areas_mm2 * zoom**2 >= LEAST_RIGHT_AREA_MM2
    above_mm = np.where(seen, depths_mm[:, None], np.inf).min(axis=0) - depths_mm[:, None]
    allowed_mm = MOST_ABOVE_MM if both_phases else max(MOST_ABOVE_MM)
    doubt = np.clip(above_mm - allowed_mm, 0, MOST_DOUBT) * (seen.sum(axis=0) > 2)
    return np.maximum.accumulate(doubt, axis=1)


def fit_right_ventricle(
    quick: Outlines,
    close: Outlines,
    cycle: Cycle,
    extent: Extent,
    epi_mm: np.ndarray,
    least_mm2: np.ndarray,
    zoom: float,
) -> np.ndarray:
    """[slice, phase, inner or outer, angle], outside the left ventricle's `epi_mm`."""
    held = _right_slices(close, extent, zoom)
    close = replace(close, right_widths_mm=close.right_widths_mm * held[..., None])
    leaving = _sectors(close.right_widths_mm.sum(axis=1), held @ [settled(cycle.filling), 1 - settled(cycle.filling)])
    lasting = cycle.corrected(quick.right_widths_mm, close.right_widths_mm)
    widths = np.where(held.min(axis=1)[:, None, None], lasting, leaving)
    middles = _right_middles(quick, close, cycle)
    widths *= once_a_cycle(crescent_area_mm2(middles, widths), least_mm2)[..., None]
    inner, outer = middles - widths / 2, middles + widths / 2
    inner = np.where((inner < epi_mm + SEPTAL_GAP_MM / zoom) & (widths > 0), epi_mm, inner)
    return np.stack([inner, np.where(widths > 0, np.maximum(outer, inner), inner)], axis=2)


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


def _right_middles(quick: Outlines, close: Outlines, cycle: Cycle) -> np.ndarray:
    """The close look's, moved as the quick one's move. A ray counts at ED or ES as far as it meets the ventricle."""
    say = cycle.weights[None, :, :, None] * (close.right_widths_mm[:, None] + 1e-3)
    moves = quick.right_middles_mm[:, :, None] - quick.right_middles_mm[:, None, cycle.ends]
    seen = np.minimum(quick.right_widths_mm[:, :, None], quick.right_widths_mm[:, None, cycle.ends]).clip(max=1)
    return (say * (close.right_middles_mm[:, None] + seen * moves)).sum(axis=2) / say.sum(axis=2)
