"""What the networks are shown, in training and inference alike."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lvbundle.sampling import Frame, Pair, PolarGrid, SquareGrid

CROP = SquareGrid()
POLAR = PolarGrid()
SMALL_FOV_MM, REFERENCE_FOV_MM = 250.0, 310.0

HEART_RADIUS_MM = 40.0
"""Short axes are zoomed until the ventricle has this epicardial radius."""
HEART_LENGTH_MM = 110.0
"""Long axes are zoomed until the mitral midpoint and the apex lie this far apart."""
CLIP_SD = 5.0

UNET_FIELD_MM = 192.0
NEIGHBOUR_MM = 10.0
"""How far towards the apex the second channel's slice lies, in the zoomed frame."""
MITRAL_SPREAD_MM = 3.0
"""The standard deviation of a mitral point's Gaussian map."""


def first_harmonic(cine: Tensor) -> Tensor:
    """[1, ...]: the amplitude of the first Fourier component of [phase, ...] (T1)."""
    phases = len(cine)
    if phases == 1:
        return torch.zeros_like(cine)
    turn = torch.arange(phases, device=cine.device) * (2 * math.pi / phases)
    parts = torch.tensordot(torch.stack([turn.cos(), turn.sin()]) * (2 / phases), cine, dims=1)
    return torch.hypot(parts[:1], parts[1:])


def fov_zoom(
    shape: Sequence[int], pixel_mm: Pair, small_mm: float = SMALL_FOV_MM, reference_mm: float = REFERENCE_FOV_MM
) -> float:
    """The magnification of an image whose field of view is small (T3)."""
    fov_mm = math.sqrt(shape[0] * shape[1] * pixel_mm[0] * pixel_mm[1])
    return reference_mm / fov_mm if fov_mm < small_mm else 1.0


def unet_grid(pixel_mm: float) -> Tensor:
    """The normalised frame's points [a, b, 2] (D1)."""
    return SquareGrid(round(UNET_FIELD_MM / pixel_mm), pixel_mm).points


def neighbour_indices(depths_mm: np.ndarray) -> np.ndarray:
    """For each slice's zoomed depth below the base, the slice that gives it context; the last one has only itself.

    The basal side is not shown: labelled stacks end at the base, so any slice there would vouch for the ventricle.
    """
    ahead_mm = depths_mm - depths_mm[:, None]
    misses_mm = np.where(ahead_mm > 0, np.abs(ahead_mm - NEIGHBOUR_MM), np.inf)
    return np.where(np.isfinite(misses_mm).any(axis=1), misses_mm.argmin(axis=1), np.arange(len(depths_mm)))


def heart_radius_mm(slice_radii_mm: np.ndarray) -> float:
    """A ventricle's size from its slices' epicardial radii at their largest; one wrong slice cannot set it."""
    return float(np.median(np.sort(slice_radii_mm)[-3:]))


def upright_frame(landmarks_mm: Tensor, flip: bool = False) -> Frame:
    """Frames centred between mitral midpoint and apex [n, 2, 2], with the apex on the x axis."""
    x, y = (landmarks_mm[:, 1] - landmarks_mm[:, 0]).unbind(-1)
    zoom = HEART_LENGTH_MM / torch.hypot(x, y).clamp(min=1)
    return Frame.at(landmarks_mm.mean(dim=1), zoom, torch.atan2(y, x), flip)


def within_circle(points: Tensor, radius_mm: Tensor) -> Tensor:
    """The circular mask [n, 1, a, b] of a grid [a, b, 2] for radii [n]."""
    return points.norm(dim=-1) <= radius_mm[:, None, None, None]


def z_score(images: Tensor, visible: Tensor) -> Tensor:
    """Each channel of [n, channel, a, b] to mean 0 and SD 1 over the visible points; the rest become 0."""
    weight = visible.to(images.dtype)
    count = weight.sum(dim=(2, 3), keepdim=True).clamp(min=1)
    centred = (images - (images * weight).sum(dim=(2, 3), keepdim=True) / count) * weight
    sd = (centred.square().sum(dim=(2, 3), keepdim=True) / count).sqrt()
    # The image's own spread keeps a still slice's harmonic, mere rounding error, from being blown up.
    return (centred / (sd + 1e-3 * sd[:, :1] + torch.finfo(sd.dtype).tiny)).clamp_(-CLIP_SD, CLIP_SD)
