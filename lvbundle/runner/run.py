"""A run: its jobs, where they go, and its exit status."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lvbundle.facts import Facts
from lvbundle.io.cases import Case, Cases
from lvbundle.io.extras import NO_EXTRAS, Extras
from lvbundle.io.output_folder import Manifest, OutputFolder
from lvbundle.io.searching import Search
from lvbundle.io.subjects import facts_by_case
from lvbundle.io.summary import Row, as_table, stored_rows
from lvbundle.pipeline import Pipeline
from lvbundle.runner.analyst import Analyst, Job, Outcome
from lvbundle.runner.overlap import run_overlapped
from lvbundle.runner.progress import Progress, say
from lvbundle.runner.tally import Tally

if TYPE_CHECKING:
    from lvbundle.cluster.client import Cluster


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
        try:
            outcomes = self._analyse()
        except KeyboardInterrupt:
            say("Stopped; repeat the command to resume.")
            raise
        if analysed := [each.row for each in outcomes if each.row.status != "failed"]:
            print(as_table(analysed))
            if skipped := sum(each.skipped for each in outcomes):
                print(f"{skipped} of {len(outcomes)} were finished already, from the same input, settings and weights.")
            print(f"Results are in {self.output.path}")
        if any(each.shortfall for each in outcomes):
            raise SystemExit(1)

    def _analyse(self) -> list[Outcome]:
        analyst = Analyst(self.pipeline, self.output, self.extras)
        inputs = self.cases.inputs if isinstance(self.cases, Cases) else []
        self.output.prepare()  # This and the scheduler come first, as the search may be long.
        self.output.mark()
        cluster = self.cluster.connected(analyst, inputs) if self.cluster else None
        with cluster or nullcontext(partial(run_overlapped, analyst)) as analyse:
            earlier = stored_rows(self.output.path)
            jobs = self._jobs(earlier)
            with closing(Tally(self.output, jobs, earlier)) as tally:
                analyse(jobs, tally.add)
                if tally.displaced:
                    analyse([replace(job, moved={}) for job in tally.displaced], tally.add)
        return tally.outcomes

    def _jobs(self, earlier: dict[str, Row]) -> list[Job]:
        """A name's suffix follows the study's path, so it may be among the `earlier` cases under another name."""
        with closing(Progress("Searching")) as progress:
            search = Search(progress.advance, parallel=True)
            cases = self.cases.search(search) if isinstance(self.cases, Cases) else self.cases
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
