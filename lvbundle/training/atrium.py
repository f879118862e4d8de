"""Basal slices warped to pass for the atrium, of which the labelled stacks hold few."""

import math

import torch
from torch import Tensor

from lvbundle.training.augmentation import uniform

LOBES = (2, 3, 4)


def thin_wall(points_mm: Tensor, centres_mm: Tensor, radii_mm: Tensor, crescent: float) -> Tensor:
    """Move sampling points [n, a, b, 2] so that the cavity turns irregular and fills the myocardium's place.

    `radii_mm` [n, ENDO or EPI, angle] are the labelled ones. In half of the slices, up to `crescent` of the wall stays.
    """

    def each(low: float, high: float) -> Tensor:
        return uniform(len(points_mm), low, high)[:, None, None]

    centres_mm = centres_mm[:, None, None]
    offset = torch.complex(*(points_mm - centres_mm).unbind(-1))
    angle, angles = offset.angle(), radii_mm.shape[-1]
    nearest = (angle.flatten(1) / (2 * math.pi) * angles).round().long() % angles
    endo, epi = (radii.gather(1, nearest).view_as(angle) for radii in radii_mm.unbind(1))
    lobes = sum(each(-0.1, 0.1) * torch.cos(order * angle + each(0, 2 * math.pi)) for order in LOBES)
    radius = offset.abs() * (1 + lobes)
    wall = torch.minimum(each(0.3, 1.5), epi / 2)
    left = torch.cos(angle + each(0, 2 * math.pi)) - torch.cos(math.pi * each(-crescent, crescent).clamp(min=0))
    wall = wall + (epi - endo - wall).clamp(min=0) * (4 * left).clamp(0, 1)
    inside = radius * endo / (epi - wall).clamp(min=1)
    across = epi - (epi - radius) * (epi - endo) / wall.clamp(min=0.1)
    radius = torch.where(radius < epi - wall, inside, torch.where(radius < epi, across, radius))
    return centres_mm + torch.view_as_real(torch.polar(radius, angle))
