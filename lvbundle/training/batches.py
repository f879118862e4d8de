"""Augmented batches for LM, CTR and MB. An unknown target is NaN."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from lvbundle.networks.inputs import CROP, HEART_LENGTH_MM, HEART_RADIUS_MM, POLAR, within_circle
from lvbundle.sampling import Frame, sample
from lvbundle.training.atrium import thin_wall
from lvbundle.training.augmentation import ALIGNED_SHIFT_MM, Augmentation, chance, offsets, uniform
from lvbundle.training.example import Example
from lvbundle.training.long_axis_pose import long_axis_pose

Batch = dict[str, Tensor]


def _sample_each(images: Sequence[Tensor], examples: Sequence[Example], points_mm: Tensor) -> tuple[Tensor, Tensor]:
    values, inside = zip(
        *(
            sample(image[None], example.pixel_mm, points[None])
            for image, example, points in zip(images, examples, points_mm, strict=True)
        ),
        strict=True,
    )
    return torch.cat(values), torch.cat(inside)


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
        present = torch.tensor([example.has_ventricle for example in examples]) & ~elsewhere
        for index, example in enumerate(examples):
            if present[index] and example.basal and example.has_myocardium and chance(1, vary.atrium_probability):
                outline = (example.centre_mm[None], example.radii_mm[None])
                points_mm[index] = thin_wall(points_mm[index, None], *outline, vary.atrium_crescent)[0]
                present[index] = False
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
        margins = (
            torch.tensor([each.margin_px * each.pixel_mm[0] for each in examples]) / frame.basis.det().abs().sqrt()
        )
        radii = (POLAR.radii_mm(masks) - margins[:, None, None]).clamp(min=0)
        radii[~present] = math.nan
        radii[[not example.has_myocardium for example in examples], 1] = math.nan
        return torch.cat([radii, present[:, None, None].expand(-1, 1, radii.shape[2])], dim=1)


class LandmarkBatches:
    """For LM: crops, and the mitral midpoint and apex as [x, y, x, y]."""

    def __init__(self, augmentation: Augmentation) -> None:
        self.augmentation = augmentation

    def __call__(self, examples: Sequence[Example]) -> Batch:
        vary = self.augmentation
        landmarks_mm = torch.stack([example.landmarks_mm for example in examples if example.landmarks_mm is not None])
        pose = long_axis_pose(vary, landmarks_mm, CROP.points[None], most_turn=math.pi)
        images, visible = _sample_each([example.image[None] for example in examples], examples, pose.points_mm)
        visible &= vary.uncropped(CROP.points, len(examples), 0.65 * HEART_LENGTH_MM)
        return {
            "image": vary.appearance(pose.swap_surroundings(images), visible, CROP.points),
            "label": pose.frame.from_source(landmarks_mm).flatten(1),
        }
