"""Random changes of pose and appearance, made on the fly (T8)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from lvbundle.networks.inputs import z_score
from lvbundle.sampling import Frame

ALIGNED_SHIFT_MM = 8.0
FIELD_KNOTS = 7


def uniform(count: int, low: Tensor | float, high: Tensor | float) -> Tensor:
    return low + (high - low) * torch.rand(count)


def chance(count: int, probability: Tensor | float) -> Tensor:
    return torch.rand(count) < probability


def offsets(lengths: Tensor) -> Tensor:
    """Vectors [n, 2] of these lengths, in random directions."""
    return torch.view_as_real(torch.polar(lengths, uniform(len(lengths), 0, 2 * math.pi)))


def _smooth_fields(count: int, channels: int, shape: torch.Size) -> Tensor:
    """[n, channel, a, b], each of a random strength up to SD 1."""
    knots = torch.randn(count, channels, FIELD_KNOTS, FIELD_KNOTS) * torch.rand(count, 1, 1, 1)
    coarse = interpolate(knots, scale_factor=4.0, mode="bicubic", align_corners=True)
    return interpolate(coarse, shape, mode="bilinear", align_corners=True)


def _blurred(images: Tensor) -> Tensor:
    """The 3 × 3 mean, several times quicker on a CPU than `avg_pool2d`."""
    padded = pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


@dataclass(frozen=True)
class Augmentation:
    """How much to vary the examples. Defaults are the paper's; what it lacks is off."""

    scale: float = 0.15
    shift_mm: float = 35.0
    """For LM and CTR."""
    centre_shift: float = 0.75
    """For MB, as a share of the least endocardial radius."""
    mask_probability: float = 0.1
    noise_sd: tuple[float, float] = (0.15, 0.15)

    aligned_probability: float = 0.0
    """Of a nearly ideal pose, as the second look at an image has."""
    wide_scale_probability: float = 0.0
    """Of a heart 0.6 to 1.6 times its usual size, as the first look at a study has."""
    stretch: float = 0.0
    warp_mm: float = 0.0
    gamma: float = 0.0
    shading: float = 0.0
    patchiness: float = 0.0
    """Shading that varies within the heart, as flow and surface coils cause."""
    blur: float = 0.0
    coarse_probability: float = 0.0
    """Of pixels about three times as large as the grid's."""
    crop_probability: float = 0.0
    no_harmonic_probability: float = 0.0
    no_context_probability: float = 0.0
    """That the neighbouring slice is missing, and likewise the other phase."""
    elsewhere_probability: float = 0.0
    """Of a view that misses the heart."""
    atrium_probability: float = 0.0
    """That a basal slice has its wall thinned away, to stand for the atrium."""
    atrium_crescent: float = 0.0
    """In half of those, up to this share of the wall stays, as in a slice just above the valve."""
    scar_probability: float = 0.0
    """That any other slice has its wall thinned likewise, and stays ventricle."""
    fold_probability: float = 0.0
    """That a four-chamber view is mirrored about its axis, to stand for other views."""
    swap_probability: float = 0.0
    """That a long-axis view gets another's surroundings."""

    def frames(self, centres_mm: Tensor, zooms: Tensor, angles: Tensor, aligned: Tensor) -> Frame:
        """Frames with random scale, stretch and flip."""
        count = len(zooms)
        wide = chance(count, self.wide_scale_probability) & ~aligned
        scales = torch.where(wide, 1.6 ** uniform(count, -1, 1), 1 + uniform(count, -self.scale, self.scale))
        frame = Frame.at(centres_mm, zooms * scales, angles, chance(count, 0.5))
        distortion = torch.eye(2) + self.stretch * (2 * torch.rand(count, 2, 2) - 1)
        return Frame(centres_mm, distortion @ frame.basis)

    def uncropped(self, points: Tensor, count: int, clear_mm: float) -> Tensor:
        """[n, 1, a, b]: what remains of a grid when image edges pass as near as `clear_mm` to its centre."""
        turned = Frame.at(torch.zeros(count, 2), angle=uniform(count, 0, math.pi)).to_source(points[None])
        low, high = uniform(4 * count, clear_mm, 2.5 * clear_mm).view(2, count, 1, 1, 2)
        within = (turned > -low) & (turned < high)
        return ((within[..., 0] & within[..., 1]) | ~chance(count, self.crop_probability)[:, None, None])[:, None]

    def warped(self, points: Tensor, count: int) -> Tensor:
        """[n, a, b, 2]: a grid, bent smoothly."""
        return points + self.warp_mm * _smooth_fields(count, 2, points.shape[:2]).movedim(1, -1)

    def appearance(self, images: Tensor, visible: Tensor, points: Tensor) -> Tensor:
        """Network input from sampled images [n, channel, a, b], as other scanners and coils would show them."""
        count = len(images)

        def each(low: float, high: float) -> Tensor:
            return uniform(count, low, high).view(count, 1, 1, 1)

        lifted = images - images.amin(dim=(2, 3), keepdim=True)
        mean = lifted.mean(dim=(2, 3), keepdim=True)
        lifted = lifted / mean.clamp(min=1e-12) + 1e-3
        slope = offsets(uniform(count, 0, self.shading / 100))
        shading = torch.einsum("abk,nk->nab", points, slope)[:, None]
        if self.patchiness:
            shading = shading + self.patchiness * _smooth_fields(count, 1, points.shape[:2])
        images = torch.addcmul(shading, lifted.log(), each(-self.gamma, self.gamma).exp()).exp()
        images = images.lerp(_blurred(images), each(-self.blur, self.blur))
        noise = torch.randn_like(images)
        if self.coarse_probability:
            coarse = each(0, 1) < self.coarse_probability
            images = torch.where(coarse, _blurred(_blurred(images)), images)
            noise = noise.lerp(3 * _blurred(noise), each(0, 1))
        noise = noise * each(*self.noise_sd) * visible
        return (z_score(images, visible) + noise) * (mean > 0)  # An absent harmonic stays all zero.
