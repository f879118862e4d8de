"""What an analysis yields, whichever method made it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from lvbundle.errors import InputError
from lvbundle.study import Flag, Role, Series, Study

if TYPE_CHECKING:
    from lvbundle.derived import Measures

ENDO, EPI = 0, 1
STORED_DECIMALS, LANDMARK_DECIMALS = 3, 2
BODY_AREA = 0.4
"""A slice with less than this share of the widest epicardium's area belongs to the tip."""


def rays(angles: int) -> np.ndarray:
    """Unit vectors [angle, 2], evenly spaced from +x towards +y."""
    turn = np.arange(angles) * (2 * np.pi / angles)
    return np.stack([np.cos(turn), np.sin(turn)], axis=1)


def radii_towards(radii_mm: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Radii [..., angle], interpolated in directions [..., n] that are given as x + iy."""
    turn = np.angle(directions) * (radii_mm.shape[-1] / (2 * np.pi))
    below = np.floor(turn).astype(int)
    starts, steps = (np.take_along_axis(each, below, -1) for each in (radii_mm, np.roll(radii_mm, -1, -1) - radii_mm))
    return starts + (turn - below) * steps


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
    """[slice, phase]: how much of the slice's thickness is left ventricle, from 0 to 1."""
    right_radii_mm: np.ndarray | None = None
    """[slice, phase, inner or outer, angle]: where each ray enters and leaves the right ventricle's cavity."""
    cut_sides: np.ndarray | None = None
    """[slice, 2]: the direction in which the ventricle ends first. By default, where its wall is thinnest."""

    @property
    def drawn(self) -> np.ndarray:
        """[slice, phase]: where most of the slice is ventricle."""
        return self.shares >= 0.5

    def body(self, phase: int) -> np.ndarray:
        """The slices that hold the ventricle, without its tip."""
        areas = area_mm2(self.radii_mm[:, phase, EPI]) * self.drawn[:, phase]
        return np.flatnonzero(areas > BODY_AREA * areas.max())

    def rounded(self) -> "Contours":
        """As they are stored, so that measuring them again gives the same numbers."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{name: a.round(STORED_DECIMALS) for name, a in arrays.items() if a is not None})

    def points_mm(self, index: int, phase: int) -> np.ndarray:
        """One image's two contours, [ENDO or EPI, angle, 2]."""
        radii_mm = self.radii_mm[index, phase]
        return self.centres_mm[index, phase] + radii_mm[..., None] * rays(radii_mm.shape[-1])

    def right_points_mm(self, index: int, phase: int) -> list[np.ndarray]:
        """The outline [point, 2] of each sector of one image that the right ventricle fills."""
        if self.right_radii_mm is None:
            return []
        radii_mm = self.right_radii_mm[index, phase]
        inner, outer = self.centres_mm[index, phase] + radii_mm[..., None] * rays(radii_mm.shape[-1])
        filled = radii_mm[1] > radii_mm[0]
        order = (np.arange(len(filled)) + filled.argmin()) % len(filled)
        ends = np.flatnonzero(np.diff(np.concatenate([[False], filled[order[1:]], [False]]))) + 1
        sectors = (order[start:stop] for start, stop in ends.reshape(-1, 2))
        return [np.concatenate([outer[sector], inner[sector[::-1]]]) for sector in sectors]


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The ends of the long axis in DICOM patient space, [phase, 3] each."""

    mitral_centre_mm: np.ndarray
    apex_mm: np.ndarray


@dataclass(frozen=True)
class LeftVentricle:
    """The measures. A single phase is not known to be ED or ES, so it has only a mass and one volume."""

    edv_ml: float | None
    esv_ml: float | None
    sv_ml: float | None
    ef_percent: float | None
    mass_g: float
    volume_curve_ml: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class MitralPlane:
    """The plane in DICOM patient space, and what it does to the measures by summed discs."""

    applied: bool
    """If not, it was doubtful, and a flag says why."""
    with_plane: LeftVentricle | None
    without_plane: LeftVentricle | None
    """Both are None once a reader has corrected the case."""
    centres_mm: np.ndarray
    """[phase, 3]"""
    normals: np.ndarray
    """[phase, 3], towards the atrium."""
    shifts_mm: Mapping[Role, np.ndarray]
    """The views that it was fitted to, and how each was moved to match the stack."""


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A method's output."""

    contours: Contours
    landmarks: Landmarks | None
    series: tuple[Series, ...]
    flags: tuple[Flag, ...]
    mitral_plane: MitralPlane | None = None
    mitral_points_mm: Mapping[Role, np.ndarray] = field(default_factory=dict)
    """[phase, 2, 3] in each long-axis view, where they lie in its images."""

    @property
    def trusted_landmarks(self) -> Landmarks | None:
        """Those of a doubtful plane are reported, but nothing may rest on them."""
        return None if self.mitral_plane and not self.mitral_plane.applied else self.landmarks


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

    @classmethod
    def of(cls, flags: tuple[Flag, ...]) -> "Quality":
        return cls("review" if flags else "ok", flags)


@dataclass(frozen=True)
class Choices:
    """A reader's own phases and basal slices, counted from 0. The rest are the program's."""

    ed: int | None = None
    es: int | None = None
    basal_slice: int | None = None
    """At ED, or in the only phase."""
    es_basal_slice: int | None = None

    def updated(self, later: "Choices") -> "Choices":
        return replace(self, **{name: value for name, value in asdict(later).items() if value is not None})

    def check(self, phases: int) -> None:
        for phase in (self.ed, self.es):
            if phase is not None and (phases < 2 or not 0 <= phase < phases):
                raise InputError(f"There is no phase {phase} to choose; the case has {phases}, counted from 0.")


@dataclass(frozen=True)
class Edits:
    """What a reader changed, and the measures before that."""

    automatic: LeftVentricle
    choices: Choices = Choices()
    images: tuple[tuple[int, int], ...] = ()
    """The slice and phase of each image that was corrected in the mask."""
    right_images: tuple[tuple[int, int], ...] = ()
    """Those of them in which the right ventricle was."""
    part_slices: tuple[tuple[int, int, float], ...] = ()
    """Those whose drawing is still only a share of a basal slice, with that share."""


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
    mitral_plane: MitralPlane | None = None
    mitral_points_mm: Mapping[Role, np.ndarray] = field(default_factory=dict)
    edits: Edits | None = None
    supplied: tuple[str, ...] = ()
    """The fields of `Facts` that a user gave, rather than the headers."""

    @cached_property
    def measures(self) -> "Measures":
        """All beyond `left_ventricle`. They follow from the other fields, so no change leaves them stale."""
        from lvbundle.derived import derive  # It builds on this module.

        return derive(self)

    @property
    def segmentation(self) -> Segmentation:
        return Segmentation(self.contours, self.landmarks, self.series, (), self.mitral_plane, self.mitral_points_mm)
