"""From a U-Net's probability maps to sub-pixel radii."""

import numpy as np
import torch
from scipy.ndimage import find_objects
from torch import Tensor

from lvbundle.networks.inputs import HEART_RADIUS_MM, UNET_FIELD_MM
from lvbundle.raster import largest_piece
from lvbundle.refine.extent import LEAST_EVIDENCE
from lvbundle.sampling import Frame, PolarGrid, sample

ANGLES = 96
REACH_MM = 136.0
"""In the zoomed frame; farther than any right ventricle of the training subjects lies from the left one's centre."""
STEEPNESS = 3.0
"""Probabilities are stretched about one half, so that a radius ends where they cross it and faint spill adds none."""
WALL_WEIGHT = 0.02
"""The cavity sets the centre, and the wall only where there is no cavity."""
FAINTEST = 0.6
"""The lowest peak probability of the left ventricle that is scaled up to one."""
LEAST_AREA_MM2 = 30.0
"""In the zoomed frame. A ventricle much smaller than this counts as none."""

_APART = (torch.arange(ANGLES) - torch.arange(ANGLES)[:, None]).abs()
_NEARNESS = (0.2 ** torch.minimum(_APART, ANGLES - _APART)).clamp(min=1e-12)
"""Of every two rays."""


def trace(regions: Tensor, presence: Tensor, points: Tensor, frame: Frame, start_mm: Tensor) -> tuple[Tensor, ...]:
    """The fields of `Outlines` for one slice, from maps [n, channel, a, b] on the grid `points`.

    `regions` are the probabilities of the cavity, the whole left ventricle and the right, and `presence` is a logit.
    """
    maps = torch.cat([regions, presence], dim=1)
    # The network was taught to outline even a slice that it doubts, so a faint outline still counts.
    maps[:, :2] /= maps[:, 1:2].amax(dim=(2, 3), keepdim=True).clamp(min=FAINTEST)
    _drop_islands(maps[:, 2])
    weights = steepened(maps[:, 0]) + WALL_WEIGHT * steepened(maps[:, 1])
    centres = centroids(weights, points, frame.from_source(start_mm[None]).expand(len(maps), 2))
    centres_mm = frame.to_source(centres[None])[0]
    profiles, radii_mm = along_rays(maps, frame, centres_mm)
    whole = connected(profiles[:, 1])
    walls_mm = torch.stack([torch.minimum(steepened(profiles[:, 0]), whole), whole], dim=1).sum(dim=2) * 2 * radii_mm[0]

    # Where the network draws next to nothing, its opinion of that says little.
    pixel_mm = UNET_FIELD_MM / len(points)
    areas = whole * (radii_mm / radii_mm[0] * torch.pi * pixel_mm**2 / whole.shape[-1])[:, None]
    prior = 0.5 * LEAST_AREA_MM2
    logits = ((areas * profiles[:, 3]).sum(dim=(1, 2)) + prior * LEAST_EVIDENCE) / (areas.sum(dim=(1, 2)) + prior)
    return centres_mm, walls_mm, *crossings(profiles[:, 2], radii_mm), logits


def _drop_islands(probabilities: Tensor) -> None:
    """In place, from maps [n, a, b]."""
    regions = (steepened(probabilities) > 0).cpu().numpy()
    for box in find_objects(regions.any(axis=0).view(np.uint8)):
        islands = np.array([region[box] ^ largest_piece(region[box]) for region in regions])
        probabilities[:, *box].masked_fill_(torch.from_numpy(islands).to(probabilities.device), 0)


def steepened(probabilities: Tensor) -> Tensor:
    return (probabilities - 0.5).mul_(STEEPNESS).add_(0.5).clamp_(0, 1)


def centroids(weights: Tensor, points: Tensor, starts: Tensor, spread_mm: float = HEART_RADIUS_MM) -> Tensor:
    """[n, 2]: the middle of the blob in each map [n, a, b] that lies nearest its start."""
    axes, centres = (points[:, 0, 0], points[0, :, 1]), starts
    for _ in range(3):
        offsets = ((axis - at[:, None]) / spread_mm for axis, at in zip(axes, centres.T, strict=True))
        x, y = (torch.exp(-offset.square().square().clamp(max=30)) for offset in offsets)  # Denormals are slow.
        moments = torch.stack([x, x * axes[0]], dim=1) @ weights @ torch.stack([y, y * axes[1]], dim=2)
        centres = (moments[:, [1, 0], [0, 1]] + 0.01 * centres) / (moments[:, :1, 0] + 0.01)
    return centres


def along_rays(maps: Tensor, frame: Frame, centres_mm: Tensor, reach_mm: float = REACH_MM) -> tuple[Tensor, Tensor]:
    """Maps [n, channel, a, b] that fill `frame`, as [n, channel, radius, angle] about centres in the source image.

    Also returns each radius in source millimetres. The angles are the source image's.
    """
    pixel_mm = UNET_FIELD_MM / maps.shape[-1]
    step_mm = pixel_mm * float(frame.basis[0, 0].norm())
    polar = PolarGrid(round(reach_mm / pixel_mm), ANGLES, step_mm).points.to(maps)
    in_maps = Frame(
        frame.from_source(centres_mm[None])[0] + (UNET_FIELD_MM - pixel_mm) / 2,
        frame.basis.inverse().expand(len(maps), 2, 2),
    )
    return sample(maps, (pixel_mm, pixel_mm), in_maps.to_source(polar[None]))[0], polar[:, 0, 0]


def connected(profiles: Tensor) -> Tensor:
    """[..., radius, angle]: only what joins the centre."""
    return steepened(profiles).cummin(dim=-2).values


def crossings(profiles: Tensor, radii_mm: Tensor) -> tuple[Tensor, Tensor]:
    """The middle and the width [n, angle] of the region that rays [n, radius, angle] pass through.

    A ray that misses it borrows the middle of those beside it, so that both can be interpolated.
    """
    inside = steepened(profiles)
    sums = torch.stack([inside.sum(dim=1), radii_mm @ inside])
    amounts, moments = sums @ _NEARNESS.to(sums)
    middles = (moments + 1e-12 * radii_mm.mean()) / (amounts + 1e-12)
    return torch.where(sums[0] > 1, sums[1] / sums[0].clamp(min=1), middles), sums[0] * 2 * radii_mm[0]
