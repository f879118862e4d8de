"""What passes between the stages of an evaluation: a case with its reference, a prediction, and a row of scores."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from lvbundle.errors import InputError
from lvbundle.study import CAVITY, MYOCARDIUM, Cine, Flag, Study

MEASURES = {
    "edv_ml": "EDV, mL",
    "esv_ml": "ESV, mL",
    "sv_ml": "SV, mL",
    "ef_percent": "EF, %",
    "mass_g": "Mass, g",
    "volume_ml": "Volume, mL",
}

Scores = dict[str, float]


class Unscorable(InputError):
    """The fault is in the reference, or in how a mask was given, and says nothing of the method."""


@contextmanager
def unscorable() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Unscorable(str(error)) from error


@dataclass(frozen=True, eq=False)
class Drawn:
    """The reference labels of one phase."""

    phase: int
    labels: np.ndarray
    """[x, y, slice], on the study's grid."""
    name: str = ""
    """ed, es or empty."""
    files: tuple[str, ...] = ()
    """The names that another tool's mask of this phase alone may have."""
    labelled_by: str = ""
    """Where that is stated."""

    def known(self, label: int) -> np.ndarray:
        """[slice]: where the reference says whether a voxel has this label. A wall may be drawn in some slices only."""
        has, has_cavity = ((self.labels == each).any(axis=(0, 1)) for each in (label, CAVITY))
        return (has | ~has_cavity if label == MYOCARDIUM else np.ones_like(has)) & has.any()


@dataclass(frozen=True, eq=False)
class Scan:
    """What is analysed in one go, and what the reference says of it."""

    study: Study
    drawn: tuple[Drawn, ...] = ()
    files: tuple[str, ...] = ()
    """The names that another tool's mask of all its phases may have."""
    mitral_centres_mm: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By phase, in patient space."""


@dataclass(frozen=True, eq=False)
class LongAxisPicture:
    cine: Cine
    points_mm: np.ndarray
    """[one mitral point, the other or the apex, 2]"""


@dataclass(frozen=True)
class Person:
    subject: str | None = None
    """Cases that share it are scans of one person."""
    age_years: float | None = None
    sex: str | None = None

    def filled_from(self, other: "Person") -> "Person":
        age_years = other.age_years if self.age_years is None else self.age_years
        return Person(self.subject or other.subject, age_years, self.sex or other.sex)


@dataclass(frozen=True)
class Trial:
    """A case that has been paired with its reference, but not yet read."""

    name: str
    load: Callable[[], list[Scan] | LongAxisPicture]
    """Several scans where its phases hold different slices."""
    person: Person = Person()
    measures: Mapping[str, float] = field(default_factory=dict)
    """Those of the reference, if a table gives them."""


@dataclass(frozen=True, eq=False)
class Prediction:
    labels: np.ndarray
    """[x, y, slice, phase], on the study's grid."""
    curve_ml: np.ndarray
    """[phase]: the cavity's volume, or NaN where nothing was segmented."""
    mass_g: float | None = None
    flags: tuple[Flag, ...] = ()
    mitral_centres_mm: np.ndarray | None = None
    """[phase, 3]"""
    scores: Mapping[str, float] = field(default_factory=dict)
    """Those that only its maker can give."""
    readers_ends: Mapping[str, int] = field(default_factory=dict)
    """As in `Phases.named`, if a reader has corrected it."""

    @property
    def ends(self) -> dict[str, int]:
        """The reader's ed and es, or else the phases with the largest and the smallest cavity."""
        largest, smallest = np.nan_to_num(self.curve_ml).argmax(), np.nan_to_num(self.curve_ml, nan=np.inf).argmin()
        return {"ed": self.readers_ends.get("ED", int(largest)), "es": self.readers_ends.get("ES", int(smallest))}


@dataclass(frozen=True)
class Row:
    case: str
    status: Literal["ok", "review", "failed", "unscored"]
    person: Person = Person()
    scores: Mapping[str, float] = field(default_factory=dict)
    flags: str = ""
    message: str = ""
    labelled_by: str = ""
    """Of the reference; `model` if any of its phases is the model's alone."""
    edited: bool = False
    """Whether a reader has corrected the mask that is scored."""
