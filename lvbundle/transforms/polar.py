"""The polar map about the ventricle's centre, and the way back (T7)."""

import math

import torch
from monai.transforms import Transform
from torch import Tensor

from lvbundle.sampling import Pair, PolarGrid, sample
from lvbundle.transforms.resample import GridTransform


class PolarRemap(PolarGrid, GridTransform):
    """[channel, x, y] to [channel, radius, angle]. Row i lies (i + 0.5) × `step_mm` from the centre."""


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
