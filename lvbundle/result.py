"""What an analysis yields, whichever method made it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lvbundle.study import Flag, Series, Study

ENDO, EPI = 0, 1


def rays(angles: int) -> np.ndarray:
    """Unit vectors [angle, 2], evenly spaced from +x towards +y."""
    turn = np.arange(angles) * (2 * np.pi / angles)
    return np.stack([np.cos(turn), np.sin(turn)], axis=1)


def area_mm2(radii_mm: np.ndarray) -> np.ndarray:
    """The area within radii [..., angle]."""
    return np.pi * np.mean(np.square(radii_mm), axis=-1)


def equivalent_radius_mm(radii_mm: np.ndarray) -> np.ndarray:
    """The radius of the circle with the same area."""
    return np.sqrt(area_mm2(radii_mm) / np.pi)


def centroid_offset_mm(radii_mm: np.ndarray) -> np.ndarray:
    """From the origin of radii [..., angle] to the centroid of their area, [..., 2]."""
    moments = radii_mm**3 @ rays(radii_mm.shape[-1])
    return 2 / 3 * moments / np.maximum(np.square(radii_mm).sum(axis=-1, keepdims=True), 1e-9)


@dataclass(frozen=True, eq=False)
class Contours:
    """Sub-pixel contours of every short-axis slice and phase, in each slice's in-plane millimetres."""

    centres_mm: np.ndarray
    """[slice, phase, 2]"""
    radii_mm: np.ndarray
    """[slice, phase, ENDO or EPI, angle], along `rays`."""
    shares: np.ndarray
    """[slice, phase]: how much of the slice's thickness is ventricle, from 0 to 1."""

    @property
    def drawn(self) -> np.ndarray:
        """[slice, phase]: where masks and pictures show the contours."""
        return self.shares >= 0.5

    def points_mm(self, index: int, phase: int) -> np.ndarray:
        """One image's two contours, [ENDO or EPI, angle, 2]."""
        radii_mm = self.radii_mm[index, phase]
        return self.centres_mm[index, phase] + radii_mm[..., None] * rays(radii_mm.shape[-1])


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The ends of the long axis in DICOM patient space, [phase, 3] each."""

    mitral_centre_mm: np.ndarray
    apex_mm: np.ndarray


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A method's output."""

    contours: Contours
    landmarks: Landmarks | None
    series: tuple[Series, ...]
    flags: tuple[Flag, ...]


@dataclass(frozen=True)
class LeftVentricle:
    """The measures. A single phase is not known to be ED or ES, so it has only a mass and one volume."""

    edv_ml: float | None
    esv_ml: float | None
    sv_ml: float | None
    ef_percent: float | None
    mass_g: float
    volume_curve_ml: tuple[float, ...]


@dataclass(frozen=True)
class Phases:
    """End diastole and end systole, counted from 0 in order of time."""

    ed: int | None
    es: int | None

    @property
    def named(self) -> dict[str, int]:
        """The phases to look at, by name."""
        return {"Only phase": 0} if self.ed is None or self.es is None else {"ED": self.ed, "ES": self.es}


@dataclass(frozen=True)
class Quality:
    status: Literal["ok", "review"]
    flags: tuple[Flag, ...]


@dataclass(frozen=True)
class Provenance:
    version: str
    weights_sha256: str
    method: str
    device: str
    volume_rule: str


@dataclass(frozen=True, eq=False)
class Result:
    """One study's analysis: the fields of `results.json`, with the contours and the images."""

    left_ventricle: LeftVentricle
    phases: Phases
    quality: Quality
    series: tuple[Series, ...]
    landmarks: Landmarks | None
    provenance: Provenance
    contours: Contours
    study: Study
