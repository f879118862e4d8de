"""An evaluation's files, and its table in the terminal."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from lvbundle.errors import InputError
from lvbundle.evaluation import cohort
from lvbundle.evaluation.trial import MEASURES, Person, Row
from lvbundle.io.corrections import CORRECTED, MODEL
from lvbundle.io.label_values import STRUCTURES
from lvbundle.io.outputs import as_json
from lvbundle.io.plots import bland_altman_plot
from lvbundle.io.summary import as_csv

FORMAT_VERSION = 1
EVALUATION, WORST = "evaluation.json", "worst"
HEADLINES = (
    *(f"dice_{structure}_{end}" for structure in STRUCTURES for end in ("ed", "es")),
    *("dice_cavity", "hd95_mm_cavity", "image_dice_cavity", "image_mhd_mm_myocardium"),
    *(f"{name}_{error}" for name in MEASURES if name != "sv_ml" for error in ("error", "absolute_error")),
    "crps",
)


@dataclass(frozen=True)
class Report:
    rows: Sequence[Row]
    provenance: Mapping[str, str | None]
    unmatched: Sequence[str] = ()
    """The references that belong to no case."""
    overlays: Mapping[str, bytes] = field(default_factory=dict)
    against: "Report | None" = None

    @classmethod
    def read(cls, folder: Path) -> "Report":
        try:
            stored = json.loads((folder / EVALUATION).read_bytes())
            rows = [Row(**{**row, "person": Person(**row["person"])}) for row in stored["cases"]]
            overlays = {f"{WORST}/{path.name}": path.read_bytes() for path in (folder / WORST).glob("*.png")}
            overlays = {name: picture for name, picture in overlays.items() if name in stored["overlays"]}
            return cls(rows, stored["provenance"], stored["unmatched_references"], overlays)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder} has no readable {EVALUATION}; give the output of `lvbundle evaluate`."
            ) from error

    @cached_property
    def figures(self) -> dict[str, Any]:
        comparison = None
        if self.against:
            cases, scores = cohort.compare(self.rows, self.against.rows)
            comparison = {"other": self.against.provenance, "cases": cases, "scores": scores}
        return {
            "format_version": FORMAT_VERSION,
            "provenance": self.provenance,
            "counts": Counter(row.status for row in self.rows),
            "notes": _notes(self.rows),
            "unmatched_references": self.unmatched,
            "summary": cohort.summarise(self.rows),
            "agreement": cohort.agreement(self.rows),
            "rescan_sd": cohort.rescan_sd(self.rows),
            "comparison": comparison,
            "overlays": sorted(self.overlays),
            "cases": [asdict(row) for row in self.rows],
        }

    def files(self) -> dict[str, bytes]:
        figures, names = self.figures, cohort.score_names(self.rows)
        remarks = ("flags", "message", "labelled_by", "edited")
        columns = ["case", "status", *(each.name for each in fields(Person)), *names, *remarks]
        cases = (
            [
                row.case,
                row.status,
                *astuple(row.person),
                *map(_short, map(row.scores.get, names)),
                *(getattr(row, name) for name in remarks),
            ]
            for row in self.rows
        )
        files = {EVALUATION: as_json(figures), "cases.csv": as_csv(columns, cases)}
        tables = {"statistics": figures["summary"], "comparison": (figures["comparison"] or {}).get("scores")}
        for name, table in ((name, table) for name, table in tables.items() if table):
            rows = ([score, *map(_short, values.values())] for score, values in table.items())
            files[f"{name}.csv"] = as_csv(["score", *next(iter(table.values()))], rows)
        for name, (references, found, marked) in cohort.measured_pairs(self.rows).items():
            title = MEASURES[name] + (f"; {lost} without it" if (lost := len(self.rows) - len(found)) else "")
            plot = bland_altman_plot(references, found, title=title, names=("reference", "prediction"), marked=marked)
            files[f"bland_altman_{name}.png"] = plot
        return files | dict(self.overlays)

    def text(self) -> str:
        figures = self.figures
        lines = [f"Cases: {len(self.rows)} ({', '.join(f'{n} {status}' for status, n in figures['counts'].items())})"]
        if figures["counts"]["failed"]:
            lines.append(
                "A failed case counts as no overlap. It has no distances or errors, so n is smaller for those."
            )
        lines += figures["notes"]
        if self.unmatched:
            lines.append(f"References that belong to no case: {len(self.unmatched)}, such as {self.unmatched[0]}")
        lines += _table("", figures["summary"], ("n", "mean", "ci_low", "ci_high", "sd", "median"))
        if "esv_ml_reference" in figures["summary"] and "crps" not in figures["summary"]:
            lines.append("There is no CRPS: too few other people have volumes to calibrate it on.")
        paired = ("n", "mean", "other_mean", "difference", "ci_low", "ci_high", "p")
        lines += _table("Rescan SD, against the reference's", figures["rescan_sd"], paired)
        if comparison := figures["comparison"]:
            lines.append(f"\nCases that the other run scored against the same reference: {len(comparison['cases'])}")
            lines += _table("Against the other run", comparison["scores"], paired)
        return "\n".join(lines)


def _notes(rows: Sequence[Row]) -> list[str]:
    """Where a reference or a mask is not what it would be taken for."""
    labellers = Counter(row.labelled_by for row in rows)
    counts = {
        "whose reference has the model's own outlines in a phase, where it is scored against itself": labellers[MODEL],
        "whose reference is a correction of the model's outlines, which flatters the model": labellers[CORRECTED],
        "whose scored mask a reader has corrected, so that it is not the method's own": sum(row.edited for row in rows),
    }
    return [f"Cases {words}: {count}." for words, count in counts.items() if count]


def _short(value: float | None) -> float | None:
    return None if value is None else value if isinstance(value, int) else float(f"{value:.6g}")


def _table(title: str, figures: cohort.Figures, columns: Sequence[str]) -> list[str]:
    names = [name for name in HEADLINES if name in figures] + [name for name in figures if name.endswith("_error_mm")]
    lines = [f"\n{title:34}{''.join(f'{column:>11}' for column in columns)}"]
    for name in names or figures:
        values = (figures[name][column] for column in columns)
        lines.append(f"{name:34}" + "".join(f"{'-':>11}" if value is None else f"{value:11.3g}" for value in values))
    return lines if figures else []
