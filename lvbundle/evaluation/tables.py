"""Users' tables of reference volumes, of mitral points, and of who the cases are."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lvbundle.errors import InputError
from lvbundle.evaluation.trial import Person, Scores
from lvbundle.io.healthy_cohort import AGE_COLUMNS, SEX_COLUMNS
from lvbundle.io.measure_names import ALIASES
from lvbundle.io.reference_file import SEXES
from lvbundle.io.table import NO_VALUE, Table, read_table

IDS = ("id", "case")
COLUMNS = {name: ALIASES[name] for name in ("edv_ml", "esv_ml", "ef_percent", "mass_g")}
RANGES = {"edv_ml": (1, 2000), "esv_ml": (0.1, 2000), "ef_percent": (1, 100), "mass_g": (1, 2000), "age": (0, 130)}
"""Wide of any patient. They catch other units, and an EF given as a fraction."""
SOLUTION = ("id", "volume")
"""Kaggle's solution file has two rows for a case, such as 701_Diastole and 701_Systole."""
POINTS = ("frame", "point", "x_mm", "y_mm", "z_mm")


@dataclass(frozen=True)
class ReferenceTable:
    """By `case_key`."""

    measures: dict[str, Scores] = field(default_factory=dict)
    people: dict[str, Person] = field(default_factory=dict)
    mitral_centres_mm: dict[int, np.ndarray] = field(default_factory=dict)
    """By phase, of a single study."""


def case_key(name: str) -> str:
    """A spreadsheet drops the zeros that lead a number, and a data frame adds `.0`."""
    return number[1] if (number := re.fullmatch(r"0*(\d+)(?:\.0+)?", name)) else name.casefold()


def read_references(path: Path) -> ReferenceTable:
    forms = [(name, column) for name in IDS for column in COLUMNS["edv_ml"]]
    table = read_table(path, *forms, SOLUTION, POINTS)
    if table.columns.keys() >= set(POINTS):
        return ReferenceTable(mitral_centres_mm=_mitral_centres_mm(table))
    ids, measures = _ids(table), defaultdict[str, Scores](dict)
    if _column(table, COLUMNS["edv_ml"]):
        for name, columns in COLUMNS.items():
            for key, value in zip(ids, _numbers(table, _column(table, columns), name), strict=True):
                measures[key] |= {} if np.isnan(value) else {name: float(value)}
        return ReferenceTable(dict(measures), dict(zip(ids, _people(table), strict=True)))

    people = {}
    for index, (text, value, person) in enumerate(
        zip(ids, _numbers(table, "volume", "esv_ml"), _people(table), strict=True)
    ):
        case, _, phase = text.rpartition("_")
        if not case or phase not in ("diastole", "systole"):
            raise table.error(index, "id", "is not like 701_Diastole or 701_Systole; add the phase")
        measures[case_key(case)] |= (
            {} if np.isnan(value) else {"edv_ml" if phase == "diastole" else "esv_ml": float(value)}
        )
        people[case_key(case)] = person
    return ReferenceTable(dict(measures), people)


def read_people(path: Path) -> dict[str, Person]:
    table = read_table(path, *((name, column) for name in IDS for column in ("subject", *AGE_COLUMNS, *SEX_COLUMNS)))
    return dict(zip(_ids(table), _people(table), strict=True))


def _column(table: Table, names: Iterable[str]) -> str | None:
    found = [name for name in names if name in table.columns]
    if len(found) > 1:
        first, second = map(table.heading, found[:2])
        raise InputError(f"{table.path} has both the columns {first!r} and {second!r}; rename or remove one.")
    return found[0] if found else None


def _ids(table: Table) -> list[str]:
    column, keys = _column(table, IDS) or "", dict[str, int]()
    for index, text in enumerate(table.texts(column)):
        if not text or keys.setdefault(case_key(text), index) != index:
            raise table.error(index, column, "does not name a case of its own; give each case one row")
    return list(keys)


def _numbers(table: Table, column: str | None, kind: str) -> np.ndarray:
    if column is None:
        return np.full(len(table.rows), np.nan)
    values, (low, high) = table.numbers(column), RANGES[kind]
    for index in np.flatnonzero((values < low) | (values > high)).tolist():
        raise table.error(index, column, f"is outside {low:g} to {high:g}; give mL, g, percent and years")
    return values


def _people(table: Table) -> list[Person]:
    def texts(column: str | None) -> list[str]:
        cells = table.texts(column) if column else [""] * len(table.rows)
        return ["" if cell.casefold() in NO_VALUE else cell for cell in cells]

    sex_column = _column(table, SEX_COLUMNS)
    sexes = [cell.casefold() for cell in texts(sex_column)]
    for index in (index for index, sex in enumerate(sexes) if sex and sex not in SEXES):
        raise table.error(index, sex_column or "", "is not F or M; write one of those, or nothing")
    rows = zip(
        texts(_column(table, ["subject"])), _numbers(table, _column(table, AGE_COLUMNS), "age"), sexes, strict=True
    )
    return [Person(name or None, None if np.isnan(age) else float(age), SEXES.get(sex)) for name, age, sex in rows]


def _mitral_centres_mm(table: Table) -> dict[int, np.ndarray]:
    """The mean of each frame's points on the valve."""
    frames, points_mm = table.numbers("frame"), np.column_stack([table.numbers(column) for column in POINTS[2:]])
    mitral = np.array([text.casefold() == "mitral_valve" for text in table.texts("point")])
    if not mitral.any() or np.isnan(points_mm[mitral]).any() or (frames[mitral] % 1 != 0).any():
        raise InputError(f"{table.path} needs rows of the point MITRAL_VALVE, each with a frame and x, y and z.")
    return {int(frame): points_mm[mitral & (frames == frame)].mean(axis=0) for frame in np.unique(frames[mitral])}
