"""Both ventricles as radii about the left one's centre. In this form there can be no island or second cavity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEAST_SHARE_OF_ENDS = 0.5
"""Between ED and ES, no length falls below this share of what they imply."""


def crescent_area_mm2(middles_mm: np.ndarray, widths_mm: np.ndarray) -> np.ndarray:
    """The area of a region that rays [..., angle] cross with these middles and widths."""
    return 2 * np.pi * (middles_mm * widths_mm).mean(axis=-1)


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

    @classmethod
    def joined(cls, parts: Sequence["Outlines"], axis: int = 0) -> "Outlines":
        """Slice after slice, or along `axis` 1 phase after phase."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(values, axis) for values in fields))

    def at(self, slices: Sequence[int], phases: Sequence[int]) -> "Outlines":
        return Outlines(*(values[np.ix_(slices, phases)] for values in vars(self).values()))

    @property
    def right_radii_mm(self) -> np.ndarray:
        """[slice, phase, inner or outer, angle]"""
        half = self.right_widths_mm / 2
        return np.stack([self.right_middles_mm - half, self.right_middles_mm + half], axis=2).clip(min=0)

    @property
    def right_areas_mm2(self) -> np.ndarray:
        """[slice, phase]"""
        return crescent_area_mm2(self.right_middles_mm, self.right_widths_mm)


@dataclass(frozen=True, eq=False)
class Cycle:
    """Spreads over the heartbeat what a close look at ED and ES adds to a quick look at every phase."""

    filling: np.ndarray
    """[phase], from 0 at ES to 1 at ED."""

    @property
    def ends(self) -> list[int]:
        """ED and ES."""
        return [int(self.filling.argmax()), int(self.filling.argmin())]

    @property
    def weights(self) -> np.ndarray:
        """[phase, ED or ES]"""
        return np.stack([self.filling, 1 - self.filling], axis=1)

    def between(self, at_ends: np.ndarray) -> np.ndarray:
        """From [slice, ED or ES, ...] to [slice, phase, ...]."""
        return np.einsum("pe,se...->sp...", self.weights, at_ends)

    def moved(self, quick: np.ndarray, close: np.ndarray) -> np.ndarray:
        return quick + self.between(close - quick[:, self.ends])

    def corrected(self, quick_mm: np.ndarray, close_mm: np.ndarray) -> np.ndarray:
        """As `moved`, for lengths."""
        return np.maximum(self.moved(quick_mm, close_mm), LEAST_SHARE_OF_ENDS * self.between(close_mm))
