"""What every layout is read into."""

import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lvbundle.errors import InputError
from lvbundle.io.label_order import OUR_ORDER, Order, anatomical_order, in_our_order
from lvbundle.study import MYOCARDIUM

SPLIT_FOLDER = re.compile(r"(?:challenge_)?(training|validation|testing|test|online)(?:datacontours)?")
HELD_OUT = {"validation": "validation", "testing": "test", "test": "test", "online": "test"}
"""The data sets' own names for their splits."""


class Unwanted(InputError):
    """A subject is left out by design, and nothing needs mending."""


@dataclass(frozen=True, eq=False)
class Phase:
    name: str
    """ED or ES, where that is known."""
    image: np.ndarray
    """[slice, x, y]"""
    labels: np.ndarray
    """Likewise, in our order."""
    slices: list[int] | None = None
    """Those to keep, if the others say nothing."""
    facts: Mapping[str, object] = field(default_factory=dict)
    """For its entry in the datalist."""


@dataclass(frozen=True, eq=False)
class Labelled:
    phases: list[Phase]
    affine: np.ndarray
    cine: np.ndarray | None = None
    """[slice, phase, x, y], for the true harmonic."""
    notes: tuple[str, ...] = ()
    """For the user."""


@dataclass(frozen=True)
class Found:
    """A subject that has not yet been read."""

    name: str
    path: Path
    load: Callable[[], Labelled]
    split: str | None = None
    """Where the data set itself holds it out."""


def files_in(folder: Path) -> list[Path]:
    """At any depth, without hidden ones. Unlike pathlib's, this glob follows links to folders."""
    return sorted(folder / name for name in glob.glob("**", root_dir=folder, recursive=True))  # noqa: PTH207


def official_split(path: Path, source: Path) -> str | None:
    """By the innermost folder that says, from the source's own name on."""
    for name in reversed(path.relative_to(source.parent).parts):
        if match := SPLIT_FOLDER.fullmatch(name.lower()):
            return HELD_OUT.get(match[1])
    return None


def checked_labels(values: np.ndarray, stated: Order, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """A stack [slice, x, y] in our order, and notes. The anatomy overrules the layout."""
    labels = values.round()
    if np.abs(values - labels).max() > 1e-3 or not np.isin(labels, (0, *OUR_ORDER)).all():
        raise InputError(f"{name} holds other values than 0, 1, 2 and 3; give a map of those labels.")
    order = anatomical_order(labels)
    if order is None and (MYOCARDIUM in labels or stated[0] not in labels):
        raise InputError(f"{name} has no cavity with a ring of myocardium; check its labels.")
    notes: tuple[str, ...] = ()
    if order is None:
        notes = (f"{name} has no myocardium to check by, so its cavity is taken to be {stated[0]}.",)
    elif order != stated:
        notes = (
            f"In {name} the cavity is {order[0]} and the myocardium {order[1]}, unlike in its layout; it is read so.",
        )
    return in_our_order(labels, order or stated), notes
