"""Augmented batches for the U-Nets, made on the training device. An unknown target is NaN."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from lvbundle.networks.inputs import CROP, HEART_LENGTH_MM, HEART_RADIUS_MM, MITRAL_SPREAD_MM, unet_grid
from lvbundle.study import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from lvbundle.training.atrium import thin_wall
from lvbundle.training.augmentation import Augmentation, chance, offsets, uniform
from lvbundle.training.batches import Batch
from lvbundle.training.example import Example
from lvbundle.training.long_axis_pose import long_axis_pose
from lvbundle.training.windows import Windows

UNJUDGED_MARGIN_MM = 5.0
FARTHEST_SD = 10.0
"""Where a Gaussian map levels off. Farther out it would underflow, which is slow on a CPU."""


class ShortAxisMapBatches:
    """Images [slice, neighbour, other phase], and maps [cavity, myocardium, right ventricle, presence].

    Presence is known within the ventricle's circle. In a slice without the ventricle, what the network outlines there
    goes unjudged, so that it still gives a doubtful slice a whole contour.

    Args:
        pixel_mm: of the network's input.
        channels: 1 for the slice alone, 2 with its neighbour, 3 with the other phase too.
    """

    def __init__(
        self, augmentation: Augmentation, pixel_mm: float, channels: int, device: str | torch.device = "cpu"
    ) -> None:
        self.augmentation, self.channels, self.device = augmentation, channels, torch.device(device)
        self.points, self.windows = unet_grid(pixel_mm).to(self.device), Windows(self._layers)

    def _layers(self, example: Example) -> Tensor:
        images = [example.image if image is None else image for image in (None, example.neighbour, example.partner)]
        assert example.label is not None
        masks = [(example.label == value).float() for value in (CAVITY, MYOCARDIUM, RIGHT_VENTRICLE)]
        return torch.stack([*(image - image.min() for image in images[: self.channels]), *masks])

    def __call__(self, examples: Sequence[Example]) -> Batch:
        def each(name: str) -> Tensor:
            values = [getattr(example, name) for example in examples]
            return (torch.stack(values) if isinstance(values[0], Tensor) else torch.tensor(values)).to(self.device)

        centres_mm, view_centres_mm, radii_mm = map(each, ("centre_mm", "view_centre_mm", "radii_mm"))
        zooms, outer_mm, margins = HEART_RADIUS_MM / each("heart_radius_mm"), each("outer_radius_mm"), each("margin_px")
        present, basal, has_myocardium = map(each, ("has_ventricle", "basal", "has_myocardium"))
        has_right = each("has_right_ventricle")

        vary, count = self.augmentation, len(examples)
        with self.device:
            aligned = chance(count, vary.aligned_probability)
            shifts = offsets(torch.rand(count).sqrt() * vary.shift_mm / zooms)
            frame = vary.frames(view_centres_mm + shifts, zooms, uniform(count, 0, 2 * math.pi), aligned)
            points_mm = frame.to_source(vary.warped(self.points, count))
            distances_mm = _distances_mm(points_mm, centres_mm)
            thinned = has_myocardium & chance(count, torch.where(basal, vary.atrium_probability, vary.scar_probability))
            atrial = thinned & basal
            outlines = (centres_mm[thinned], radii_mm[thinned])
            points_mm[thinned] = thin_wall(points_mm[thinned], *outlines, vary.atrium_crescent)
            layers, visible = self.windows(examples, points_mm)
            visible &= vary.uncropped(self.points, count, 1.4 * HEART_RADIUS_MM)

            # A missing neighbour or phase is stood in for by the slice itself, here as in an analysis.
            images, masks = layers[:, : self.channels], layers[:, self.channels :]
            alone = torch.rand(count, self.channels, 1, 1) < vary.no_context_probability
            images = vary.appearance(torch.where(alone, images[:, :1], images), visible, self.points)

        trimmed = 2 * _wide(margins)
        cavity, whole = (((mask - trimmed) / (1 - trimmed)).clamp(0, 1) for mask in (masks[:, 0], masks[:, :2].sum(1)))
        unjudged = _wide(~present) & (distances_mm < _wide(1.15 * outer_mm + UNJUDGED_MARGIN_MM))
        in_circle = distances_mm < _wide(outer_mm.clamp(min=UNJUDGED_MARGIN_MM))
        targets = [
            cavity.masked_fill(unjudged, math.nan),
            (whole - cavity).masked_fill(unjudged | _wide(present & ~has_myocardium), math.nan),
            masks[:, 2].masked_fill(_wide(atrial | ~has_right), math.nan),
            torch.where(in_circle, _wide(present & ~atrial).float(), math.nan),
        ]
        return {"image": images, "label": torch.stack(targets, dim=1).masked_fill_(~visible, math.nan)}


class MitralMapBatches:
    """Upright long axes, and maps [cavity, mitral point at lower y, mitral point at higher y] (D3)."""

    def __init__(self, augmentation: Augmentation, device: str | torch.device = "cpu") -> None:
        self.augmentation, self.device = augmentation, torch.device(device)
        self.points, self.windows = CROP.points.to(self.device), Windows(self._layers)

    @staticmethod
    def _layers(example: Example) -> Tensor:
        assert example.label is not None
        return torch.stack([example.image, example.label.float()])

    def __call__(self, examples: Sequence[Example]) -> Batch:
        landmarks_mm, corners_mm = (
            torch.stack([getattr(example, name) for example in examples]).to(self.device)
            for name in ("landmarks_mm", "mitral_points_mm")
        )
        vary, count = self.augmentation, len(examples)
        with self.device:
            pose = long_axis_pose(vary, landmarks_mm, vary.warped(self.points, count), most_turn=0.7)
            layers, visible = self.windows(examples, pose.points_mm)
            visible &= vary.uncropped(self.points, count, 0.65 * HEART_LENGTH_MM)
            images = vary.appearance(pose.swap_surroundings(layers[:, :1]), visible, self.points)

        zooms = HEART_LENGTH_MM / landmarks_mm.diff(dim=1).norm(dim=-1)[..., None]
        distances_mm = torch.minimum(*(_distances_mm(pose.points_mm, each) for each in corners_mm.unbind(1))) * zooms
        peaks = torch.exp(-0.5 * (distances_mm / MITRAL_SPREAD_MM).clamp(max=FARTHEST_SD).square())
        return {
            "image": images,
            "label": torch.stack([layers[:, 1], peaks * ~pose.high_side, peaks * pose.high_side], 1),
        }


def _distances_mm(points_mm: Tensor, centres_mm: Tensor) -> Tensor:
    """Of grids [n, a, b, 2] from [n, 2]. On a CPU, `norm` takes a hundred times as long over these strides."""
    return torch.hypot(*(points_mm - centres_mm[:, None, None]).unbind(-1))


def _wide(values: Tensor) -> Tensor:
    """[n] against maps [n, a, b]."""
    return values[:, None, None]
