"""Examples as equal squares of pixels on the training device, so that many are sampled in one call."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from lvbundle.networks.inputs import HEART_RADIUS_MM
from lvbundle.sampling import sample
from lvbundle.training.example import Example

SIZE = 224
PIXELS = torch.stack(torch.meshgrid(*[torch.arange(float(SIZE))] * 2, indexing="ij")).movedim(0, -1)
FINEST_MM = 1.2
"""In the zoomed frame. Only finer pixels are interpolated, so that a window still holds the heart's surroundings."""
CPU_CHUNK = 8
"""As many windows as stay in a CPU's cache while they are converted and sampled."""


class Windows:
    """`layers` gives an example's images and masks, [channel, x, y]. Each window is cut when it is first drawn."""

    def __init__(self, layers: Callable[[Example], Tensor]) -> None:
        self.layers = layers
        self.window = cache(self._cut)

    def __call__(self, examples: Sequence[Example], points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """The layers at source points [n, a, b, 2], and which of those lie inside the images."""
        step = CPU_CHUNK if points_mm.is_cpu else len(examples)
        starts = range(0, len(examples), step)
        values = torch.cat([self._sample(examples[at : at + step], points_mm[at : at + step]) for at in starts])
        return values[:, :-1], values[:, -1:] > 0.99

    def _sample(self, examples: Sequence[Example], points_mm: Tensor) -> Tensor:
        windows, places = map(
            torch.stack, zip(*(self.window(each, points_mm.device) for each in examples), strict=True)
        )
        corners_mm, steps_mm = places[:, :, None, None].unbind(1)
        return sample(windows.float(), (1, 1), (points_mm - corners_mm) / steps_mm)[0]

    def _cut(self, example: Example, device: torch.device) -> tuple[Tensor, Tensor]:
        with device:
            pixel_mm = torch.tensor(example.pixel_mm)
            step_mm = pixel_mm.clamp(min=FINEST_MM * example.heart_radius_mm / HEART_RADIUS_MM)
            corner_mm = (example.view_centre_mm.to(device) / step_mm - SIZE / 2).round() * step_mm
            points_mm = corner_mm + step_mm * PIXELS.to(device)
        layers = self.layers(example).to(device)
        values, inside = sample(
            layers[None] / layers.amax(dim=(1, 2), keepdim=True).clamp(min=1e-12), example.pixel_mm, points_mm[None]
        )
        return torch.cat([values[0], inside[0]]).half(), torch.stack([corner_mm, step_mm])
