"""Random changes of pose and appearance, made on the fly (T8)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from lvbundle.networks.inputs import z_score
from lvbundle.transforms.sampling import Frame


def uniform(count: int, low: Tensor | float, high: Tensor | float) -> Tensor:
    return low + (high - low) * torch.rand(count)


def chance(count: int, probability: float) -> Tensor:
    return torch.rand(count) < probability


def offsets(lengths: Tensor) -> Tensor:
    """Vectors [n, 2] of these lengths, in random directions."""
    return torch.view_as_real(torch.polar(lengths, uniform(len(lengths), 0, 2 * math.pi)))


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
    gamma: float = 0.0
    shading: float = 0.0
    blur: float = 0.0
    crop_probability: float = 0.0
    no_harmonic_probability: float = 0.0
    elsewhere_probability: float = 0.0
    """Of a view that misses the heart."""
    atrium_probability: float = 0.0
    """That a basal slice has its wall thinned away, to stand for the atrium."""
    atrium_crescent: float = 0.0
    """In half of those, up to this share of the wall stays, as in a slice just above the valve."""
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
        visible = torch.ones(count, 1, *points.shape[:2], dtype=torch.bool)
        for index in chance(count, self.crop_probability).nonzero()[:, 0]:
            turned = points @ Frame.at(torch.zeros(1, 2), angle=uniform(1, 0, math.pi)).basis[0]
            low, high = uniform(4, clear_mm, 2.5 * clear_mm).view(2, 2)
            visible[index, 0] = ((turned > -low) & (turned < high)).all(dim=-1)
        return visible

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
        images = torch.addcmul(shading, lifted.log(), each(-self.gamma, self.gamma).exp()).exp()
        images = images.lerp(_blurred(images), each(-self.blur, self.blur))
        noise = torch.randn_like(images) * each(*self.noise_sd) * visible
        return (z_score(images, visible) + noise) * (mean > 0)  # An absent harmonic stays all zero.
