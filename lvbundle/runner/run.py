"""A run: its jobs, its summary and its exit status."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from lvbundle.errors import InputError
from lvbundle.facts import Facts
from lvbundle.io.cases import Case, Cases
from lvbundle.io.extras import NO_EXTRAS, Extras
from lvbundle.io.output_folder import SUMMARY, Manifest, OutputFolder
from lvbundle.io.subjects import facts_by_case
from lvbundle.io.summary import Row, as_table, stored_rows, write_summary
from lvbundle.pipeline import Pipeline
from lvbundle.runner.analyst import Analyst, Job, Outcome
from lvbundle.runner.overlap import run_overlapped
from lvbundle.runner.progress import Progress, say

if TYPE_CHECKING:
    from lvbundle.cluster.client import Cluster

SUMMARY_SHARE = 0.02
"""Of a run's time, at most, goes to keeping the summary up to date, however long that is."""


class Runner:
    """The bundle's evaluator, and what `lvbundle analyze` runs. One bad study does not stop the rest.

    With a `cluster`, its workers each build a pipeline like this one.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        pipeline: Pipeline,
        output_dir: str | Path,
        *,
        extras: Extras = NO_EXTRAS,
        facts: Facts | None = None,
        subjects: str | Path | None = None,
        cluster: "Cluster | None" = None,
    ) -> None:
        self.cases, self.pipeline, self.output = cases, pipeline, OutputFolder(output_dir)
        self.extras, self.facts, self.subjects, self.cluster = extras, facts or Facts(), subjects, cluster

    def run(self) -> None:
        """Raises SystemExit(1) at the end unless every study was analysed, with all that was asked for."""
        analyst = Analyst(self.pipeline, self.output, self.extras)
        inputs = self.cases.inputs if isinstance(self.cases, Cases) else []
        self.output.prepare()  # This and the scheduler come first, as the search may be long.
        cluster = self.cluster.connected(analyst, inputs) if self.cluster else None
        with cluster or nullcontext(partial(run_overlapped, analyst)) as analyse:
            earlier = stored_rows(self.output.path)
            jobs = self._jobs(earlier)
            with closing(_Tally(self.output, jobs, earlier)) as tally:
                analyse(jobs, tally.add)
                if tally.displaced:
                    analyse([replace(job, moved={}) for job in tally.displaced], tally.add)
        outcomes = tally.outcomes
        if analysed := [each.row for each in outcomes if each.row.status != "failed"]:
            print(as_table(analysed))
            if skipped := sum(each.skipped for each in outcomes):
                print(f"{skipped} of {len(jobs)} were finished already, from the same input, settings and weights.")
            print(f"Results are in {self.output.path}")
        if any(each.shortfall for each in outcomes):
            raise SystemExit(1)

    def _jobs(self, earlier: dict[str, Row]) -> list[Job]:
        """A name's suffix follows the study's path, so it may be among the `earlier` cases under another name."""
        with closing(Progress("Searching")) as progress:
            cases = self.cases.search(progress.advance) if isinstance(self.cases, Cases) else self.cases
        facts = facts_by_case([case.name for case in cases], self.facts, self.subjects)
        names = {case.identity: case.name for case in cases}
        moved: dict[str, dict[str, str]] = defaultdict(dict)
        for name, row in list(earlier.items()):
            manifest = Manifest.of(self.output.path / name)
            if manifest and names.get(manifest.study, name) != name:
                self.output.withdraw(name, "its study now has another name")
                del earlier[name]
            elif manifest and row.source and name not in facts:
                moved[row.source][manifest.fingerprint] = name
        return [Job(case, facts[case.name], moved[case.source]) for case in cases]


class _Tally:
    """Shows each outcome as it comes, and keeps the summary true, so that a killed run leaves one."""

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
