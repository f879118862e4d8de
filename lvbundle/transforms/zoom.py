"""Magnification of small hearts (T3)."""

import math
from collections.abc import Sequence

import torch
from monai.data import MetaTensor
from monai.transforms import Transform
from torch import Tensor

from lvbundle.transforms.resample import pixel_size_mm
from lvbundle.transforms.sampling import Pair


class SmallHeartZoom(Transform):
    """Gives an image with a small field of view larger pixels, so that later resampling magnifies it.

    No pixel value changes. The factor is kept as `meta["heart_zoom"]`: divide lengths by it for true mm.
    """

    def __init__(self, small_fov_mm: float = 250.0, reference_fov_mm: float = 310.0) -> None:
        self.small_fov_mm = small_fov_mm
        self.reference_fov_mm = reference_fov_mm

    def factor(self, shape: Sequence[int], pixel_mm: Pair) -> float:
        fov_mm = math.sqrt(shape[0] * shape[1] * pixel_mm[0] * pixel_mm[1])
        return self.reference_fov_mm / fov_mm if fov_mm < self.small_fov_mm else 1.0

    def __call__(self, image: Tensor) -> MetaTensor:
        zoomed = image.clone() if isinstance(image, MetaTensor) else MetaTensor(image)
        factor = self.factor(image.shape[1:], pixel_size_mm(image))
        scale = torch.ones(len(zoomed.affine)).to(zoomed.affine)
        scale[:2] = factor
        zoomed.affine = zoomed.affine * scale
        zoomed.meta["heart_zoom"] = factor
        return zoomed
