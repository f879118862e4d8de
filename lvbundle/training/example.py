"""A labelled image, as the networks are trained on it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from lvbundle.networks.inputs import POLAR
from lvbundle.sampling import sample
from lvbundle.study import CAVITY, MYOCARDIUM


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled image."""

    image: Tensor
    pixel_mm: tuple[float, float]
    centre_mm: Tensor
    """The ventricle's centre, in this slice or the nearest that has it."""
    view_centre_mm: Tensor
    """The middle of everything that is labelled in the subject."""
    heart_radius_mm: float
    weight: float
    harmonics: tuple[Tensor, ...] = ()
    """The |ED − ES| stand-in and the true harmonic, as far as they are known."""
    neighbour: Tensor | None = None
    """The slice about `NEIGHBOUR_MM` nearer the apex."""
    partner: Tensor | None = None
    """The same slice in the other labelled phase."""
    label: Tensor | None = None
    has_ventricle: bool = False
    """Whether this is a short-axis slice of the left ventricle."""
    has_myocardium: bool = False
    has_right_ventricle: bool = False
    """Whether the subject's labels include it, in any slice."""
    basal: bool = False
    margin_px: float = 0.0
    endo_radius_mm: float = 0.0
    """Of a circle with the cavity's area, in this slice or the nearest that has it."""
    outer_radius_mm: float = 0.0
    """Likewise, with the myocardium."""
    landmarks_mm: Tensor | None = None
    """Mitral midpoint and apex, in a long-axis image."""
    mitral_points_mm: Tensor | None = None

    @cached_property
    def masks(self) -> Tensor:
        """[2, x, y]: inside the endocardium and inside the epicardium."""
        if self.label is None or not self.has_ventricle:
            return torch.zeros(2, 1, 1, dtype=torch.uint8)
        cavity = self.label == CAVITY
        return torch.stack([cavity, cavity | (self.label == MYOCARDIUM)]).byte()

    @cached_property
    def radii_mm(self) -> Tensor:
        """[2, angle]: the labelled radii about the centre."""
        points_mm = (POLAR.points + self.centre_mm)[None]
        return POLAR.radii_mm(sample(self.masks[None].float(), self.pixel_mm, points_mm)[0][0])

    @cached_property
    def least_radius_mm(self) -> float:
        """Of the cavity; a slice without one borrows its neighbour's, so that the shift tells nothing."""
        return float(self.radii_mm[0].min()) if self.has_ventricle else self.endo_radius_mm

    @cached_property
    def greatest_radius_mm(self) -> float:
        """A circle this large holds the wall, labelled or not."""
        return max(self.endo_radius_mm + self.heart_radius_mm / 3, float(self.radii_mm[1].max()))
