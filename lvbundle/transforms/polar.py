"""The polar map about the ventricle's centre, and the way back (T7)."""

import math

import torch
from monai.transforms import Transform
from torch import Tensor

from lvbundle.result import rays
from lvbundle.transforms.resample import GridTransform
from lvbundle.transforms.sampling import Pair, sample


class PolarRemap(GridTransform):
    """[channel, x, y] to [channel, radius, angle]. Row i lies (i + 0.5) × `step_mm` from the centre."""

    def __init__(self, radii: int = 80, angles: int = 96, step_mm: float = 1.0) -> None:
        super().__init__(((torch.arange(radii) + 0.5) * step_mm)[:, None, None] * torch.tensor(rays(angles)).float())
        self.step_mm = step_mm

    def radii_mm(self, polar_mask: Tensor) -> Tensor:
        """The sub-pixel radius [..., angle] of a remapped mask [..., radius, angle]."""
        return polar_mask.sum(dim=-2) * self.step_mm


class InversePolarRemap(Transform):
    """[channel, radius, angle] back onto an image of `shape` and `pixel_mm`; zero beyond the last radius."""

    def __init__(self, shape: tuple[int, int], pixel_mm: Pair = (1.0, 1.0), step_mm: float = 1.0) -> None:
        axes = [torch.arange(size) * float(step) for size, step in zip(shape, pixel_mm, strict=True)]
        self.pixels_mm = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)
        self.step_mm = step_mm

    def __call__(self, polar: Tensor, centre_mm: Pair | None = None, zoom: float = 1.0) -> Tensor:
        polar = torch.as_tensor(polar).float()
        centre = self.pixels_mm[-1, -1] / 2 if centre_mm is None else torch.as_tensor(centre_mm)
        x, y = ((self.pixels_mm - centre) * zoom).to(polar).unbind(-1)
        row = torch.hypot(x, y) / self.step_mm - 0.5
        column = torch.atan2(y, x) / (2 * math.pi) % 1 * polar.shape[-1]
        closed = torch.cat([polar, polar[..., :1]], dim=-1)
        return sample(closed[None], (1, 1), torch.stack([row.clamp(min=0), column], dim=-1)[None])[0][0]
