"""One set of contours from a quick look at every phase and a close one at ED and ES."""

from dataclasses import replace

import numpy as np

from lvbundle.refine.extent import Extent, once_a_cycle
from lvbundle.refine.outlines import Cycle, Outlines
from lvbundle.refine.right_ventricle import fit_right_ventricle
from lvbundle.refine.smoothing import smooth
from lvbundle.result import ENDO, EPI, Contours, area_mm2, radii_towards, rays
from lvbundle.study import Study

CENTRE_HARMONICS, TIME_HARMONICS = 4.0, 5.0
LEAST_PIXELS = 3.0


def carry_to_base(study: Study, outlines: Outlines, extent: Extent, trust: np.ndarray) -> Outlines:
    """Basal slices take their neighbour's left ventricle, as far as they lack `trust` [slice, phase] in their own."""
    centres, radii = outlines.centres_mm.copy(), outlines.radii_mm.copy()
    for index, inner in extent.towards_base:
        source, target = study.short_axis[inner].plane, study.short_axis[index].plane
        directions = rays(radii.shape[-1]) @ target.axes @ source.axes.T @ [1, 1j]
        turned = radii_towards(radii[inner], directions[None, None])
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


def fit_cycle(study: Study, quick: Outlines, close: Outlines, cycle: Cycle, extent: Extent, zoom: float) -> Contours:
    """Equal to `close` at ED and ES. In between, `quick` is corrected by what it missed at either end."""
    radii = cycle.corrected(quick.radii_mm, close.radii_mm)
    shares = extent.shares(cycle.filling)
    # The apex closes by shrinking; only the base is cut off.
    apical = ~np.isin(np.arange(len(shares)), [index for index, _ in extent.towards_base])
    radii[apical] *= np.sqrt(shares[apical])[..., None, None]
    # What is smaller than a few pixels would come and go in the mask, and a wall under one thick would fall apart.
    pixels_mm = np.array([max(cine.plane.pixel_mm) for cine in study.short_axis])[:, None, None]
    least_mm2 = LEAST_PIXELS * pixels_mm[..., 0] ** 2
    shares[apical] = once_a_cycle(area_mm2(radii[:, :, EPI]), least_mm2)[apical]
    radii[apical, :, ENDO] *= once_a_cycle(area_mm2(radii[:, :, ENDO]), least_mm2)[apical, :, None]
    radii[:, :, EPI] = np.maximum(radii[:, :, EPI], radii[:, :, ENDO] + np.minimum(pixels_mm, radii[:, :, ENDO]))

    right = fit_right_ventricle(quick, close, cycle, extent, radii[:, :, EPI], 2 * least_mm2, zoom)
    return Contours(cycle.moved(quick.centres_mm, close.centres_mm), radii, shares, right)
