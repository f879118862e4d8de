"""Examples to augmented batches of network inputs and targets. An unknown target is NaN."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from lvbundle.networks.inputs import CROP, HEART_LENGTH_MM, HEART_RADIUS_MM, POLAR, upright_frame, within_circle
from lvbundle.training.augmentation import Augmentation, chance, offsets, uniform
from lvbundle.training.example import Example
from lvbundle.transforms.sampling import Frame, sample

Batch = dict[str, Tensor]
ALIGNED_SHIFT_MM = 8.0


def _sample_each(images: Sequence[Tensor], examples: Sequence[Example], points_mm: Tensor) -> tuple[Tensor, Tensor]:
    values, inside = zip(
        *(
            sample(image[None], example.pixel_mm, points[None])
            for image, example, points in zip(images, examples, points_mm, strict=True)
        ),
        strict=True,
    )
    return torch.cat(values), torch.cat(inside)


def _thin_wall(example: Example, points_mm: Tensor, crescent: float) -> Tensor:
    """Move sampling points so that the cavity turns irregular and fills the myocardium's place."""
    offset = torch.complex(*(points_mm - example.centre_mm).unbind(-1))
    angle = offset.angle()
    radii = example.radii_mm
    endo, epi = radii[:, (angle / (2 * math.pi) * radii.shape[1]).round().long() % radii.shape[1]]
    lobes = sum(0.06 * torch.randn(1) * torch.cos(order * angle + 7 * torch.rand(1)) for order in (2, 3, 4))
    radius = offset.abs() * (1 + lobes)
    wall = torch.minimum(uniform(1, 0.3, 1.5), epi / 2)
    if crescent:
        left = torch.cos(angle + 7 * torch.rand(1)) - torch.cos(math.pi * uniform(1, -crescent, crescent).clamp(min=0))
        wall = wall + (epi - endo - wall).clamp(min=0) * (4 * left).clamp(0, 1)
    inside = radius * endo / (epi - wall).clamp(min=1)
    across = epi - (epi - radius) * (epi - endo) / wall.clamp(min=0.1)
    radius = torch.where(radius < epi - wall, inside, torch.where(radius < epi, across, radius))
    return example.centre_mm + torch.view_as_real(torch.polar(radius, angle))


class _ShortAxisBatches(ABC):
    """What CTR and MB share: an image and its harmonic about a displaced centre."""

    points: Tensor
    elsewhere_mm: tuple[float, float]
    """How far from the ventricle's centre a view counts as missing it."""

    def __init__(self, augmentation: Augmentation) -> None:
        self.augmentation = augmentation

    @abstractmethod
    def _shifts_mm(self, examples: Sequence[Example], zooms: Tensor, aligned: Tensor) -> Tensor: ...

    @abstractmethod
    def _targets(self, examples: Sequence[Example], frame: Frame, present: Tensor, elsewhere: Tensor) -> Tensor: ...

    def __call__(self, examples: Sequence[Example]) -> Batch:
        vary, count = self.augmentation, len(examples)
        zooms = torch.tensor([HEART_RADIUS_MM / example.heart_radius_mm for example in examples])
        aligned, elsewhere = (chance(count, vary.aligned_probability), chance(count, vary.elsewhere_probability))
        shifts = torch.where(elsewhere, uniform(count, *self.elsewhere_mm), self._shifts_mm(examples, zooms, aligned))
        centres_mm = torch.stack([example.centre_mm for example in examples]) + offsets(shifts / zooms)
        frame = vary.frames(centres_mm, zooms, uniform(count, 0, 2 * math.pi), aligned)

        points_mm = frame.to_source(self.points[None])
        present = torch.tensor([example.label is not None for example in examples]) & ~elsewhere
        for index, example in enumerate(examples):
            if present[index] and example.basal and example.has_myocardium and chance(1, vary.atrium_probability):
                points_mm[index], present[index] = (_thin_wall(example, points_mm[index], vary.atrium_crescent), False)
        images, visible = _sample_each([self._channels(example) for example in examples], examples, points_mm)

        reach_mm = torch.tensor([example.greatest_radius_mm for example in examples]) * zooms + shifts
        mask_mm = torch.where(chance(count, vary.mask_probability), reach_mm + uniform(count, 0, 20), math.inf)
        visible &= within_circle(self.points, mask_mm) & vary.uncropped(self.points, count, 1.1 * HEART_RADIUS_MM)
        return {
            "image": vary.appearance(images, visible, self.points),
            "label": self._targets(examples, frame, present, elsewhere),
        }

    def _channels(self, example: Example) -> Tensor:
        if not example.harmonics or chance(1, self.augmentation.no_harmonic_probability):
            return torch.stack([example.image, torch.zeros_like(example.image)])
        return torch.stack([example.image, example.harmonics[int(torch.randint(len(example.harmonics), ()))]])


class CentreBatches(_ShortAxisBatches):
    """For CTR: crops, and [x, y, present]."""

    points = CROP.points
    elsewhere_mm = (75.0, 170.0)

    def _shifts_mm(self, examples: Sequence[Example], zooms: Tensor, aligned: Tensor) -> Tensor:
        return torch.rand(len(examples)).sqrt() * torch.where(aligned, ALIGNED_SHIFT_MM, self.augmentation.shift_mm)

    def _targets(self, examples: Sequence[Example], frame: Frame, present: Tensor, elsewhere: Tensor) -> Tensor:
        centres = frame.from_source(torch.stack([example.centre_mm for example in examples]))
        centres[elsewhere | torch.tensor([example.landmarks_mm is not None for example in examples])] = math.nan
        return torch.cat([centres, present[:, None]], dim=1)


class BoundaryBatches(_ShortAxisBatches):
    """For MB: polar maps, and [endocardial radius, epicardial radius, present] at each angle."""

    points = POLAR.points
    elsewhere_mm = (55.0, 130.0)
    least_shift_mm = 5.0
    """A tiny apical cavity is often missed by more than its radius."""

    def _shifts_mm(self, examples: Sequence[Example], zooms: Tensor, aligned: Tensor) -> Tensor:
        least_mm = torch.tensor([example.least_radius_mm for example in examples]) * zooms
        reach_mm = (self.augmentation.centre_shift * least_mm).clamp(min=self.least_shift_mm)
        return torch.rand(len(examples)) * torch.where(aligned, 3.0, reach_mm)

    def _targets(self, examples: Sequence[Example], frame: Frame, present: Tensor, elsewhere: Tensor) -> Tensor:
        masks, _ = _sample_each(
            [example.masks.float() for example in examples], examples, frame.to_source(self.points[None])
        )
        margins = torch.tensor([example.margin_mm for example in examples]) / frame.basis.det().abs().sqrt()
        radii = (POLAR.radii_mm(masks) - margins[:, None, None]).clamp(min=0)
        radii[~present] = math.nan
        radii[[not example.has_myocardium for example in examples], 1] = math.nan
        return torch.cat([radii, present[:, None, None].expand(-1, 1, radii.shape[2])], dim=1)


class LandmarkBatches:
    """For LM: crops, and the mitral midpoint and apex as [x, y, x, y]."""

    def __init__(self, augmentation: Augmentation) -> None:
        self.augmentation = augmentation

    def __call__(self, examples: Sequence[Example]) -> Batch:
        vary, count = self.augmentation, len(examples)
        landmarks_mm = torch.stack([example.landmarks_mm for example in examples if example.landmarks_mm is not None])
        upright = upright_frame(landmarks_mm)
        axes = torch.view_as_complex(upright.basis[:, 0].contiguous())
        aligned = chance(count, vary.aligned_probability)
        shifts = torch.rand(count).sqrt() * torch.where(aligned, ALIGNED_SHIFT_MM, vary.shift_mm)
        turns = uniform(count, -1, 1) * torch.where(aligned, 0.25, math.pi)
        frame = vary.frames(
            upright.centre_mm + offsets(shifts * axes.abs()), 1 / axes.abs(), axes.angle() + turns, aligned
        )

        points = upright.from_source(frame.to_source(CROP.points[None]))
        along, across = points.unbind(-1)
        # Neither change moves the landmarks, which lie on the axis.
        side = torch.where(chance(count, 0.5), 1.0, -1.0)[:, None, None]
        across = torch.where(chance(count, vary.fold_probability)[:, None, None], across.abs() * side, across)
        bulge = 1 + vary.stretch * torch.randn(count, 1, 1) * (along / HEART_LENGTH_MM * 2).clamp(-1.5, 1.5)
        points_mm = upright.to_source(torch.stack([along, across * bulge], dim=-1))
        images, visible = _sample_each([example.image[None] for example in examples], examples, points_mm)

        distance = torch.hypot((along + 12) / 88, across / uniform(count, 42, 60)[:, None, None])
        foreign = ((distance - 1) * 8).sigmoid() * chance(count, vary.swap_probability)[:, None, None]
        images = images.lerp(images.roll(1, dims=0).mT, foreign[:, None])
        visible &= vary.uncropped(CROP.points, count, 0.65 * HEART_LENGTH_MM)
        return {
            "image": vary.appearance(images, visible, CROP.points),
            "label": frame.from_source(landmarks_mm).flatten(1),
        }
