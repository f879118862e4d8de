"""Many studies, from their inputs to their files, with progress and a table in the terminal."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from lvbundle.errors import InputError
from lvbundle.io.case_files import write_case
from lvbundle.io.cases import Case
from lvbundle.io.output_folder import OutputFolder
from lvbundle.io.summary import Row, as_csv, earlier_rows
from lvbundle.pipeline import Pipeline

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
STAGES = 3
MOST_TABLE_ROWS = 30
COLUMNS = {"EDV mL": "edv_ml", "ESV mL": "esv_ml", "SV mL": "sv_ml", "EF %": "ef_percent", "Mass g": "mass_g"}

logger = logging.getLogger(__name__)


class Runner:
    """The bundle's evaluator, and what `lvbundle analyze` runs. One bad study does not stop the rest."""

    def __init__(self, cases: Sequence[Case], pipeline: Pipeline, output_dir: str | Path) -> None:
        self.cases, self.pipeline, self.output = cases, pipeline, OutputFolder(output_dir)

    def run(self) -> None:
        """Raises SystemExit(1) at the end unless every study was analysed."""
        self.output.prepare()
        names = {case.identity: case.name for case in self.cases}
        for name in earlier_rows(self.output.path):
            if names.get(self.output.identity_of(name) or "", name) != name:
                self.output.withdraw(name, "its study now has another name")
        rows: dict[str, Row] = {}
        try:
            with tqdm(total=STAGES * len(self.cases), disable=None, leave=False, bar_format=BAR) as progress:
                for case in self.cases:
                    rows[case.name] = self._analyse(case, progress)
                    progress.n = STAGES * len(rows)
        finally:
            self.output.write_summary(as_csv({**earlier_rows(self.output.path), **rows}.values()))
        analysed = [row for row in rows.values() if row.status != "failed"]
        if analysed:
            print(_table(analysed), f"Results are in {self.output.path}", sep="\n")
        if len(analysed) < len(rows):
            raise SystemExit(1)

    def _analyse(self, case: Case, progress: tqdm) -> Row:
        try:
            progress.set_description_str(f"{case.name}: reading")
            study = case.read()
            progress.update()
            progress.set_description_str(f"{case.name}: segmenting")
            result = self.pipeline(study)
            progress.update()
            progress.set_description_str(f"{case.name}: writing")
            with self.output.new_case(case.name, case.identity) as folder:
                results = write_case(result, case.name, folder, case.source)
            return Row.of(results)
        except InputError as error:
            message = str(error)
        except OSError as error:
            message = f"A file could not be read or written ({error.strerror}); check the disk and its permissions."
        except Exception as error:
            logger.exception("%s met a fault in lvbundle", case.name)
            message = f"A fault in lvbundle ({type(error).__name__}); please report it."
        progress.write(f"lvbundle: {case.name} failed: {message}", file=sys.stderr)
        self.output.withdraw(case.name, "the study of that name now fails")
        return Row(case.name, "failed", message=message, source=case.source)


def _table(rows: list[Row]) -> str:
    shown = rows[:MOST_TABLE_ROWS]
    width = max(len(name) for name in ("Case", *(row.case for row in shown)))
    lines = [f"{'Case':{width}}{''.join(f'{title:>9}' for title in COLUMNS)}  Quality"]
    for row in shown:
        values = (getattr(row, key) for key in COLUMNS.values())
        cells = "".join(f"{'-':>9}" if value is None else f"{value:9.1f}" for value in values)
        lines.append(f"{row.case:{width}}{cells}  {row.status}")
        if row.volume_ml is not None:
            lines.append(f"  One phase only; its cavity holds {row.volume_ml:.1f} mL.")
        if row.message:
            lines.append(f"  {row.message}")
    if len(rows) > len(shown):
        lines.append(f"... and {len(rows) - len(shown)} more in summary.csv")
    return "\n".join(lines)
