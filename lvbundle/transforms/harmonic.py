"""The first temporal harmonic, which shows what beats (T1)."""

import math

import torch
from monai.transforms import Transform
from torch import Tensor


class FirstHarmonic(Transform):
    """A cine [phase, ...] to the amplitude of its first Fourier component, [1, ...].

    Two phases give the absolute difference, and one gives zeros.
    """

    def __call__(self, cine: Tensor) -> Tensor:
        cine = torch.as_tensor(cine).float()
        phases = len(cine)
        if phases == 1:
            return torch.zeros_like(cine)
        turn = torch.arange(phases, device=cine.device) * (2 * math.pi / phases)
        parts = torch.tensordot(torch.stack([turn.cos(), turn.sin()]) * (2 / phases), cine, dims=1)
        return torch.hypot(parts[:1], parts[1:])
