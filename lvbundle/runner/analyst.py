"""One study, from its input to its files, wherever it runs."""

import logging
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, replace

from lvbundle.errors import InputError, explain
from lvbundle.export import check_exportable
from lvbundle.facts import Facts
from lvbundle.fingerprint import fingerprint
from lvbundle.io.case_files import CONTOURS, IMAGE, MASK, RESULTS, write_case
from lvbundle.io.cases import Case
from lvbundle.io.extras import Extras
from lvbundle.io.output_folder import Manifest, OutputFolder
from lvbundle.io.summary import Row, stored_rows
from lvbundle.pipeline import Pipeline
from lvbundle.study import Study

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    case: Case
    facts: Facts
    moved: dict[str, str]
    """By fingerprint, the earlier cases that this may be, if its study has been moved since."""

    def failed(self, message: str) -> "Outcome":
        row = Row(self.case.name, "failed", message=message, source=self.case.source)
        return Outcome(row, shortfall=f"{self.case.name} failed: {message}")


@dataclass(frozen=True)
class Outcome:
    row: Row
    skipped: bool = False
    """It was finished already."""
    shortfall: str = ""
    """What was asked for and not done."""


Steps = Generator[int, None, Outcome]
"""Pauses after reading and after the networks, and gives the pixels that it holds. It may end after reading."""
Report = Callable[[Job, Outcome], None]


@dataclass(frozen=True)
class Analyst:
    pipeline: Pipeline
    output: OutputFolder
    extras: Extras

    def steps(self, job: Job) -> Steps:
        case = job.case
        try:
            study = case.read()
            pixels = sum(cine.frames.size for cine in (*study.short_axis, *study.long_axis))
            extras, shortfall = self._possible_extras(study, case.name)
            made_from = fingerprint(study, self.pipeline.provenance, self.pipeline.settings, case.source, job.facts)
            name = case.name if (self.output.path / case.name).exists() else job.moved.get(made_from, case.name)
            self.output.restore(name, made_from)
            row, revise = self._earlier(name, made_from, extras)
            if row:
                return Outcome(row, True, shortfall)
            yield pixels
            result = None if revise else self.pipeline(study, job.facts)
            yield pixels
            if result is None:
                from lvbundle.remeasure import Request, remeasure  # Few runs need what it imports.

                results = remeasure(self.output.path / name, Request(extras=extras, as_identified=False, study=study))
            else:
                with self.output.new_case(name, case.identity, made_from, extras.names) as folder:
                    results = write_case(result, name, folder, case.source, extras)
            return Outcome(Row.of(results), False, shortfall)
        except Exception as error:
            if not isinstance(error, OSError | MemoryError):  # Those say nothing against the study.
                with suppress(InputError):
                    self.output.withdraw(case.name, "the study of that name now fails")
            return job.failed(explain(error, case.name))

    def _possible_extras(self, study: Study, name: str) -> tuple[Extras, str]:
        """And why not all. An image file still gets its other results."""
        try:
            if self.extras.dicom:
                check_exportable(study, name)
        except InputError as error:
            return replace(self.extras, dicom=False, dicom_every_phase=False), str(error)
        return self.extras, ""

    def _earlier(self, name: str, made_from: str, extras: Extras) -> tuple[Row | None, bool]:
        """The row of a finished case, or else whether it is a reader's work, which stays and gets what it lacks."""
        folder = self.output.path / name
        manifest = Manifest.of(folder)
        if manifest is None or manifest.fingerprint != made_from or RESULTS in (edited := manifest.edited(folder)):
            return None, False
        lost = {file for file in manifest.files if not (folder / file).is_file()}
        if not lost and extras.are_among(manifest.extras):
            if MASK in edited:
                logger.warning("The mask of %s was edited after its numbers were taken; run `lvbundle measure`.", name)
            return stored_rows(self.output.path, name).get(name), False
        return None, (manifest.revised or MASK in edited) and not lost & {MASK, IMAGE, CONTOURS}


def step(steps: Steps) -> int | Outcome:
    try:
        return next(steps)
    except StopIteration as end:
        return end.value


def finish(steps: Steps) -> Outcome:
    while not isinstance(outcome := step(steps), Outcome):
        pass
    return outcome
