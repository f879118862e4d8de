"""`summary.csv`: a row for each study in an output folder."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from lvbundle.io.case_files import RESULTS

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    case: str
    status: str
    """ok, review or failed."""
    edv_ml: float | None = None
    esv_ml: float | None = None
    sv_ml: float | None = None
    ef_percent: float | None = None
    mass_g: float | None = None
    volume_ml: float | None = None
    """Of a study with one phase."""
    ed: int | None = None
    es: int | None = None
    flags: str = ""
    message: str = ""
    source: str | None = None

    @classmethod
    def of(cls, results: Mapping[str, Any]) -> "Row":
        measures, flags = dict(results["left_ventricle"]), results["quality"]["flags"]
        curve = measures.pop("volume_curve_ml")
        return cls(
            case=results["case"],
            status=results["quality"]["status"],
            **measures,
            volume_ml=curve[0] if measures["edv_ml"] is None else None,
            **results["phases"],
            flags=" ".join(dict.fromkeys(flag["code"] for flag in flags)),
            message=" ".join(flag["message"] for flag in flags),
            source=results["source"],
        )


def earlier_rows(folder: Path) -> dict[str, Row]:
    """Of the cases that other runs left in the folder."""
    rows = {}
    for path in sorted(folder.glob(f"*/{RESULTS}")):
        try:
            row = Row.of(json.loads(path.read_bytes()))
        except (OSError, ValueError, KeyError, TypeError):
            continue  # Another program's file of the same name.
        if row.case == path.parent.name:
            rows[row.case] = row
    return rows


def as_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(field.name for field in fields(Row))
    writer.writerows(map(_inert, astuple(row)) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
