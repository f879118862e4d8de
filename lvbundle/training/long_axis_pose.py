"""Random poses of four-chamber images, and changes that make them stand for other long-axis views."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lvbundle.networks.inputs import HEART_LENGTH_MM, upright_frame
from lvbundle.sampling import Frame
from lvbundle.training.augmentation import ALIGNED_SHIFT_MM, Augmentation, chance, offsets, uniform

ALIGNED_TURN = 0.25


@dataclass(frozen=True)
class LongAxisPose:
    frame: Frame
    points_mm: Tensor
    """[n, a, b, 2]: where to sample. The axis lies where `frame` has it; either side of it may be warped."""
    high_side: Tensor
    """[n, a, b]: the side of the axis that the frame's y points to."""
    foreign: Tensor
    """[n, a, b]: how far each point shows another image."""

    def swap_surroundings(self, images: Tensor) -> Tensor:
        return images.lerp(images.roll(1, dims=0).mT, self.foreign[:, None])


def long_axis_pose(vary: Augmentation, landmarks_mm: Tensor, points: Tensor, most_turn: float) -> LongAxisPose:
    """For grids [n or 1, a, b, 2], turned from upright by at most `most_turn` radians."""
    count, upright = len(landmarks_mm), upright_frame(landmarks_mm)
    axes = torch.view_as_complex(upright.basis[:, 0].contiguous())
    aligned = chance(count, vary.aligned_probability)
    shifts = torch.rand(count).sqrt() * torch.where(aligned, ALIGNED_SHIFT_MM, vary.shift_mm)
    turns = uniform(count, -1, 1) * torch.where(aligned, ALIGNED_TURN, most_turn)
    frame = vary.frames(upright.centre_mm + offsets(shifts * axes.abs()), 1 / axes.abs(), axes.angle() + turns, aligned)

    along, across = upright.from_source(frame.to_source(points)).unbind(-1)
    high_side = across * (frame.basis[:, 1] * upright.basis[:, 1]).sum(dim=1)[:, None, None] > 0
    side = torch.where(chance(count, 0.5), 1.0, -1.0)[:, None, None]
    across = torch.where(chance(count, vary.fold_probability)[:, None, None], across.abs() * side, across)
    bulge = 1 + vary.stretch * torch.randn(count, 1, 1) * (along / HEART_LENGTH_MM * 2).clamp(-1.5, 1.5)
    distance = torch.hypot((along + 12) / 88, across / uniform(count, 42, 60)[:, None, None])
    foreign = ((distance - 1) * 8).sigmoid() * chance(count, vary.swap_probability)[:, None, None]
    return LongAxisPose(frame, upright.to_source(torch.stack([along, across * bulge], dim=-1)), high_side, foreign)
