"""The app's operators. The SDK's own DICOM operators keep one image for each position, which ruins a cine.

A message is a case and what has been made of it so far: a study, a result, then its row of the summary.
"""

import logging
from collections.abc import Sequence
from typing import Any

from sdk import Application, CountCondition, Operator, OperatorSpec

from lvbundle.errors import explain
from lvbundle.export import check_exportable
from lvbundle.io.case_files import write_case
from lvbundle.io.cases import Case
from lvbundle.io.extras import Extras
from lvbundle.io.output_folder import OutputFolder
from lvbundle.io.summary import Row
from lvbundle.pipeline import Pipeline
from lvbundle.result import Result
from lvbundle.study import Study

logger = logging.getLogger("lvbundle.app")


class CaseSource(Operator):
    """Emits each study that was found, still unread."""

    def __init__(self, app: Application, cases: Sequence[Case]) -> None:
        self.cases = iter(cases)
        super().__init__(app, CountCondition(app, len(cases)), name="source")

    def setup(self, spec: OperatorSpec) -> None:
        spec.output("out")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        op_output.emit((next(self.cases), None), "out")


class Step(Operator):
    """A study that fails goes on as a failed row. An exception would stop the graph, and the other studies."""

    def __init__(self, app: Application) -> None:
        super().__init__(app, name=type(self).__name__)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("in")
        spec.output("out")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        case, made = op_input.receive("in")
        if not isinstance(made, Row):
            try:
                made = self.apply(case, made)
            except Exception as error:
                made = Row(case.name, "failed", message=explain(error, case.name), source=case.source)
        op_output.emit((case, made), "out")

    def apply(self, case: Case, made: Any, /) -> Study | Result | Row:
        raise NotImplementedError


class CineReader(Step):
    def apply(self, case: Case, _: None) -> Study:
        study = case.read()
        check_exportable(study, case.name)
        logger.info("%s: read %d short-axis slices of %d phases", case.name, len(study.short_axis), study.phases)
        return study


class Analyser(Step):
    def __init__(self, app: Application, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        super().__init__(app)

    def apply(self, case: Case, study: Study) -> Result:
        return self.pipeline(study)


class ResultWriter(Step):
    def __init__(self, app: Application, output: OutputFolder, extras: Extras) -> None:
        self.output, self.extras = output, extras
        super().__init__(app)

    def apply(self, case: Case, result: Result) -> Row:
        with self.output.new_case(case.name, case.identity, extras=self.extras.names) as folder:
            return Row.of(write_case(result, case.name, folder, case.source, self.extras))


class Verdicts(Operator):
    """Logs a line for each study, and adds its row to `rows`."""

    def __init__(self, app: Application, rows: list[Row]) -> None:
        self.rows = rows
        super().__init__(app, name="verdicts")

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("in")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        _, row = op_input.receive("in")
        self.rows.append(row)
        if row.status == "failed":
            logger.error("%s: FAILED: %s", row.case, row.message)
        elif row.status == "review":
            logger.warning("%s: REVIEW (%s): %s", row.case, row.flags, row.message)
        else:
            logger.info("%s: OK", row.case)
