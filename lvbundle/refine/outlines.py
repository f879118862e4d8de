"""Both ventricles as radii about the left one's centre. In this form there can be no island or second cavity."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Outlines:
    """What a network drew on every slice, whether or not the slice is ventricle. In-plane millimetres."""

    centres_mm: np.ndarray
    """[slice, phase, 2]"""
    radii_mm: np.ndarray
    """[slice, phase, ENDO or EPI, angle]"""
    right_middles_mm: np.ndarray
    """[slice, phase, angle]: how far out each ray crosses the middle of the right ventricle."""
    right_widths_mm: np.ndarray
    """[slice, phase, angle]: how much of the ray lies in it."""
    logits: np.ndarray
    """[slice, phase]: the evidence that the slice holds the left ventricle."""

    @property
    def right_radii_mm(self) -> np.ndarray:
        """[slice, phase, inner or outer, angle]"""
        half = self.right_widths_mm / 2
        return np.stack([self.right_middles_mm - half, self.right_middles_mm + half], axis=2).clip(min=0)

    @property
    def right_areas_mm2(self) -> np.ndarray:
        """[slice, phase]"""
        return 2 * np.pi * (self.right_middles_mm * self.right_widths_mm).mean(axis=-1)
