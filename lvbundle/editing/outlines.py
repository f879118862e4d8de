"""From a mask's pixels to radii that enclose exactly their area, whatever their shape."""

from dataclasses import replace

import numpy as np

from lvbundle.errors import InputError
from lvbundle.raster import voxels_mm
from lvbundle.result import Contours
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE, Study
from lvbundle.wording import listed

SUBPIXELS = 6
"""Along each side of a pixel, so that the sectors near the centre get their share of it."""


def redrawn(study: Study, contours: Contours, mask: np.ndarray, changed: np.ndarray) -> Contours:
    """The contours, with what has `changed` [slice, phase, left or right] on the grid taken from the mask."""
    slices = list(study.grid.slice_indices)
    if gaps := set(np.flatnonzero(mask.any(axis=(0, 1, 3))).tolist()) - set(slices):
        raise InputError(
            f"The mask is drawn in slice {listed(gaps)}, where the stack has a gap that the volumes bridge; clear it."
        )
    phases = np.flatnonzero(changed.any(axis=(0, 2))).tolist()
    for label, name in ((CAVITY, "cavity"), (MYOCARDIUM, "myocardium")):
        if empty := [phase for phase in phases if label not in mask[..., phase]]:
            raise InputError(
                f"The mask has no {name} in phase {listed(empty)}; keep both labels in every phase, "
                "or give single phases with --ed-mask and --es-mask."
            )
    centres, radii, shares = contours.centres_mm.copy(), contours.radii_mm.copy(), contours.shares.copy()
    right = None if contours.right_radii_mm is None else contours.right_radii_mm.copy()
    for index, phase in np.argwhere(changed[slices].any(axis=-1)):
        labels, pixels = mask[:, :, slices[index], phase], voxels_mm(study, index)
        cavity, left = labels == CAVITY, np.isin(labels, (CAVITY, MYOCARDIUM))
        if changed[slices[index], phase, 0]:
            shares[index, phase] = left.any()
        else:
            left[:] = False  # It keeps its sub-pixel contours.
        if left.any():
            middle = pixels[cavity if cavity.any() else left].mean()
            centres[index, phase] = middle.real, middle.imag
        offsets = pixels - complex(*centres[index, phase])
        if left.any():
            radii[index, phase] = np.sqrt([_sectors(offsets, each, radii.shape[-1])[0] for each in (cavity, left)])
        if right is not None:
            areas, moments = _sectors(offsets, labels == RIGHT_VENTRICLE, right.shape[-1])
            inner = np.clip(moments / np.maximum(areas, 1e-9) - areas / 2, 0, None)
            right[index, phase] = np.sqrt([inner, inner + areas])
    return replace(contours, centres_mm=centres, radii_mm=radii, shares=shares, right_radii_mm=right).rounded()


def _sectors(offsets: np.ndarray, region: np.ndarray, angles: int) -> tuple[np.ndarray, np.ndarray]:
    """For each ray, the squared radius of a sector with the region's area there, and that times its mean r².

    `offsets` [x, y] are the pixels' centres as x + iy.
    """
    along_x, along_y = offsets[1, 0] - offsets[0, 0], offsets[0, 1] - offsets[0, 0]
    steps = (np.arange(SUBPIXELS) + 0.5) / SUBPIXELS - 0.5
    points = (offsets[region][:, None, None] + steps[:, None] * along_x + steps * along_y).ravel()
    unit = abs((along_x.conjugate() * along_y).imag) / SUBPIXELS**2 * angles / np.pi
    below, beyond = np.divmod(np.angle(points) * angles / (2 * np.pi), 1)
    nearest, weights = np.append(below, below + 1).astype(int) % angles, unit * np.append(1 - beyond, beyond)
    squares = np.tile(np.abs(points) ** 2, 2)
    return np.bincount(nearest, weights, angles), np.bincount(nearest, weights * squares, angles)
