"""The outcomes of a run, as they come."""

from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from lvbundle.errors import InputError
from lvbundle.io.output_folder import SUMMARY, OutputFolder
from lvbundle.io.summary import Row, stored_rows, write_summary
from lvbundle.runner.analyst import Job, Outcome
from lvbundle.runner.progress import Progress, say

SUMMARY_SHARE = 0.02
"""Of a run's time, at most, goes to keeping the summary up to date, however long that is."""


class Tally:
    """Shows each outcome and keeps the summary true, so that a killed run leaves one."""

    def __init__(self, output: OutputFolder, jobs: Sequence[Job], earlier: dict[str, Row]) -> None:
        self._output, self._rows, self._due = output, earlier, 0.0
        self._by_job: dict[str, Outcome | None] = dict.fromkeys(job.case.name for job in jobs)
        self._taken: set[str] = set()
        self._progress = Progress("Studies", len(jobs))
        self.displaced: list[Job] = []
        """Copies of a moved study, whose earlier case another copy has taken."""

    @property
    def outcomes(self) -> list[Outcome]:
        """In the order of the jobs."""
        return [outcome for outcome in self._by_job.values() if outcome]

    def add(self, job: Job, outcome: Outcome) -> None:
        row = outcome.row
        if row.case in self._taken:
            self.displaced.append(job)
            return
        self._taken.add(row.case)
        self._by_job[job.case.name], self._rows[row.case] = outcome, row
        if outcome.shortfall:
            say(outcome.shortfall)
        self._progress.advance(skipped=outcome.skipped, failed=row.status == "failed")
        if not outcome.skipped and len(self._taken) < len(self._by_job) and (start := monotonic()) >= self._due:
            with suppress(InputError):  # The last write reports.
                write_summary(self._output, self._rows.values())
            self._due = start + (monotonic() - start) / SUMMARY_SHARE

    def close(self) -> None:
        self._progress.close()
        rows = stored_rows(self._output.path) | {each.row.case: each.row for each in self.outcomes}
        try:
            write_summary(self._output, rows.values())
        except InputError as error:
            raise InputError(f"{SUMMARY} is out of date. {error}") from error
