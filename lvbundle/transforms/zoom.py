"""Magnification of small hearts (T3)."""

import torch
from monai.data import MetaTensor
from monai.transforms import Transform
from torch import Tensor

from lvbundle.networks.inputs import REFERENCE_FOV_MM, SMALL_FOV_MM, fov_zoom
from lvbundle.transforms.resample import pixel_size_mm


class SmallHeartZoom(Transform):
    """Gives an image with a small field of view larger pixels, so that later resampling magnifies it.

    No pixel value changes. The factor is kept as `meta["heart_zoom"]`: divide lengths by it for true mm.
    """

    def __init__(self, small_fov_mm: float = SMALL_FOV_MM, reference_fov_mm: float = REFERENCE_FOV_MM) -> None:
        self.small_fov_mm = small_fov_mm
        self.reference_fov_mm = reference_fov_mm

    def __call__(self, image: Tensor) -> MetaTensor:
        zoomed = image.clone() if isinstance(image, MetaTensor) else MetaTensor(image)
        factor = fov_zoom(image.shape[1:], pixel_size_mm(image), self.small_fov_mm, self.reference_fov_mm)
        scale = torch.ones(len(zoomed.affine)).to(zoomed.affine)
        scale[:2] = factor
        zoomed.affine = zoomed.affine * scale
        zoomed.meta["heart_zoom"] = factor
        return zoomed
