"""The MONAI Deploy application: cine MR studies in; DICOM results, JSON and a report out."""

from collections.abc import Sequence
from itertools import pairwise

from operators import Analyser, CaseSource, CineReader, ResultWriter, Verdicts
from sdk import Application

from lvbundle.io.cases import Case
from lvbundle.io.extras import Extras
from lvbundle.io.output_folder import OutputFolder
from lvbundle.io.summary import Row
from lvbundle.pipeline import Pipeline


class CineApp(Application):
    """After `run()`, `rows` has one for each study that came to its end."""

    def __init__(self, cases: Sequence[Case], pipeline: Pipeline, output: OutputFolder, extras: Extras) -> None:
        self.cases, self.pipeline, self.output, self.extras = cases, pipeline, output, extras
        self.rows: list[Row] = []
        super().__init__()

    def compose(self) -> None:
        operators = (
            CaseSource(self, self.cases),
            CineReader(self),
            Analyser(self, self.pipeline),
            ResultWriter(self, self.output, self.extras),
            Verdicts(self, self.rows),
        )
        for earlier, later in pairwise(operators):
            self.add_flow(earlier, later)
