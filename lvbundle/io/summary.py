"""`summary.csv`: a row for each study in an output folder."""

import csv
import io
import json
import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

from lvbundle.derived.scalars import LEFT, SCALARS
from lvbundle.io.case_files import RESULTS
from lvbundle.io.output_folder import INDEX, SUMMARY, OutputFolder, was_edited
from lvbundle.report import index_page
from lvbundle.study import Identifiers

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MOST_TABLE_ROWS = 30
COLUMNS = {"EDV mL": "edv_ml", "ESV mL": "esv_ml", "SV mL": "sv_ml", "EF %": "ef_percent", "Mass g": "mass_g"}
FURTHER_COLUMNS = ("heart_rate_bpm", *(scalar.key for scalar in SCALARS if scalar.group != LEFT))

logger = logging.getLogger(__name__)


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
    edited: bool = False
    method: str | None = None
    volume_rule: str | None = None
    weights_sha256: str | None = None
    version: str | None = None
    age_years: float | None = None
    sex: str | None = None
    height_m: float | None = None
    weight_kg: float | None = None
    patient_name: str | None = None
    patient_id: str | None = None
    birth_date: str | None = None
    study_date: str | None = None
    study_uid: str | None = None
    further: Mapping[str, float | None] = field(default_factory=dict)
    """By `FURTHER_COLUMNS`, which come last."""

    @property
    def identified(self) -> bool:
        return any(getattr(self, each.name) for each in fields(Identifiers))

    @classmethod
    def of(cls, results: Mapping[str, Any]) -> "Row":
        measures, flags = dict(results["left_ventricle"]), results["quality"]["flags"]
        curve, further = measures.pop("volume_curve_ml"), {**results, **results.get("measures", {})}
        return cls(
            case=results["case"],
            status=results["quality"]["status"],
            **measures,
            volume_ml=curve[0] if measures["edv_ml"] is None else None,
            **results["phases"],
            flags=" ".join(dict.fromkeys(flag["code"] for flag in flags)),
            message=" ".join(flag["message"] for flag in flags),
            source=results["source"],
            edited=results.get("edited", False),
            **{key: results["provenance"][key] for key in ("method", "volume_rule", "weights_sha256", "version")},
            **results.get("subject", {}),
            **results.get("identifiers", {}),
            further={key: further.get(key) for key in FURTHER_COLUMNS},
        )


def stored_rows(folder: Path, name: str | None = None) -> dict[str, Row]:
    """Of the cases in an output folder, or of one."""
    rows = {}
    for path in [folder / name / RESULTS] if name else sorted(folder.glob(f"*/{RESULTS}")):
        try:
            row = Row.of(json.loads(path.read_bytes()))
        except (OSError, ValueError, KeyError, TypeError):
            continue  # Another program's file of the same name.
        if row.case == path.parent.name:
            if row.status not in ("ok", "review") or was_edited(path):
                _note_edited(path)
            else:
                rows[row.case] = row
    return rows


@cache
def _note_edited(path: Path) -> None:
    logger.warning(
        "The %s of %s was edited, so the summary omits it until it is analysed again.", RESULTS, path.parent.name
    )


def write_summary(output: OutputFolder, rows: Collection[Row]) -> None:
    """With its page. The identifiers get columns only if some case was written with them."""
    hidden = [] if any(row.identified for row in rows) else [each.name for each in fields(Identifiers)]
    columns = [each.name for each in fields(Row) if each.name not in (*hidden, "further")]
    cells = ([*(getattr(row, name) for name in columns), *map(row.further.get, FURTHER_COLUMNS)] for row in rows)
    output.write_files({SUMMARY: as_csv([*columns, *FURTHER_COLUMNS], cells), INDEX: index_page(rows, output.path)})


def refresh_summary(output: OutputFolder) -> None:
    """After some cases have changed, if there is one. It alone knows the studies that failed."""
    if (output.path / SUMMARY).exists():
        with (output.path / SUMMARY).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            cells = [each for each in csv.DictReader(file) if each.get("status") == "failed"]
        stored = stored_rows(output.path)
        failed = (
            Row(each.get("case", ""), "failed", message=each.get("message", ""), source=each.get("source"))
            for each in cells
            if each.get("case") not in stored  # A case stays when a run fails through no fault of its study.
        )
        write_summary(output, [*stored.values(), *failed])


def as_csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in (columns, *rows))
    # The mark makes spreadsheets read accents rightly.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell


def as_table(rows: list[Row]) -> str:
    """For the terminal."""
    shown = rows[:MOST_TABLE_ROWS]
    width = max(len(name) for name in ("Case", *(row.case for row in shown)))
    lines = [f"{'Case':{width}}{''.join(f'{title:>9}' for title in COLUMNS)}  Quality"]
    for row in shown:
        values = (getattr(row, key) for key in COLUMNS.values())
        cells = "".join(f"{'-':>9}" if value is None else f"{value:9.1f}" for value in values)
        lines.append(f"{row.case:{width}}{cells}  {row.status}" + ", edited" * row.edited)
        if row.volume_ml is not None:
            lines.append(f"  One phase only; its cavity holds {row.volume_ml:.1f} mL.")
        if row.message:
            lines.append(f"  {row.message}")
    if len(rows) > len(shown):
        lines.append(f"... and {len(rows) - len(shown)} more in summary.csv")
    return "\n".join(lines)
