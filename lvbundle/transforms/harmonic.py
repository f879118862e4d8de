"""The first temporal harmonic, which shows what beats (T1)."""

import torch
from monai.transforms import Transform
from torch import Tensor

from lvbundle.networks.inputs import first_harmonic


class FirstHarmonic(Transform):
    """A cine [phase, ...] to the amplitude of its first Fourier component, [1, ...].

    Two phases give the absolute difference, and one gives zeros.
    """

    def __call__(self, cine: Tensor) -> Tensor:
        return first_harmonic(torch.as_tensor(cine).float())
