"""The one resampler. Crops, polar maps, zooms and augmentations are all grids of points in millimetres."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from lvbundle.result import rays

Pair = Sequence[float]


class SquareGrid:
    """`points` [a, b, 2] about the origin (T5, T6, D1)."""

    def __init__(self, size: int = 96, pixel_mm: float = 2.0) -> None:
        steps = (torch.arange(size) - (size - 1) / 2) * pixel_mm
        self.points = torch.stack(torch.meshgrid(steps, steps, indexing="ij"), dim=-1)


class PolarGrid:
    """`points` [radius, angle, 2]. Row i lies (i + 0.5) × `step_mm` from the origin (T7)."""

    def __init__(self, radii: int = 80, angles: int = 96, step_mm: float = 1.0) -> None:
        self.points = ((torch.arange(radii) + 0.5) * step_mm)[:, None, None] * torch.tensor(rays(angles)).float()
        self.step_mm = step_mm

    def radii_mm(self, polar_mask: Tensor) -> Tensor:
        """The sub-pixel radius [..., angle] of a remapped mask [..., radius, angle]."""
        return polar_mask.sum(dim=-2) * self.step_mm


@dataclass(frozen=True)
class Frame:
    """A batch of coordinate frames, each laid on an image: source = centre + point @ basis."""

    centre_mm: Tensor
    """[n, 2]"""
    basis: Tensor
    """[n, 2, 2]: rows are the frame's unit steps in source millimetres."""

    @classmethod
    def at(
        cls, centre_mm: Tensor, zoom: Tensor | float = 1.0, angle: Tensor | float = 0.0, flip: Tensor | bool = False
    ) -> "Frame":
        """Frames that magnify by `zoom`, with x turned by `angle` radians and y mirrored where `flip`."""
        zooms, angles, flips = (
            torch.as_tensor(value).to(centre_mm).expand(len(centre_mm)) for value in (zoom, angle, flip)
        )
        x = torch.stack([angles.cos(), angles.sin()], dim=1)
        y = torch.stack([-angles.sin(), angles.cos()], dim=1) * (1 - 2 * flips[:, None])
        return cls(centre_mm, torch.stack([x, y], dim=1) / zooms[:, None, None])

    def to_source(self, points: Tensor) -> Tensor:
        """Frame points [n or 1, ..., 2] in source millimetres [n, ..., 2]."""
        # All x, then all y in memory: arithmetic on interleaved pairs is several times slower.
        planar = points.reshape(len(points), -1, 2).mT.contiguous().expand(len(self.basis), -1, -1)
        placed = torch.baddbmm(self.centre_mm[:, :, None], self.basis.mT, planar)
        return placed.view(-1, 2, *points.shape[1:-1]).movedim(1, -1)

    def from_source(self, points_mm: Tensor) -> Tensor:
        """Source points [n, ..., 2] in the frame."""
        offsets = points_mm.reshape(len(points_mm), -1, 2) - self.centre_mm[:, None]
        return (offsets @ torch.linalg.inv_ex(self.basis).inverse).reshape(points_mm.shape)


def sample(images: Tensor, pixel_mm: Pair, points_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Interpolate images [n, channel, x, y] linearly at points [n, a, b, 2].

    Returns the values [n, channel, a, b], zero beyond the image, and which points lie inside [n, 1, a, b].
    """
    pixel = points_mm.new_tensor(pixel_mm)
    scale = 2 / (pixel * points_mm.new_tensor(images.shape[2:]))
    grid = (points_mm * scale).add_(pixel * scale / 2 - 1)
    within = grid.abs() <= 1
    inside = (within[..., 0] & within[..., 1])[:, None]
    # grid_sample's first coordinate runs along the last axis.
    values = grid_sample(images.mT, grid, padding_mode="border", align_corners=False)
    return values * inside, inside
