"""On one machine: the next study is read, and the last one written, while the networks work on one.

Each stage has one thread, so nothing that a stage alone uses, such as matplotlib or torch's flags, is shared.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from lvbundle.runner.analyst import Analyst, Job, Outcome, Report, Steps, finish, step

LARGE_PIXELS = 100_000_000
"""No study is read while one with more is in memory."""


def run_overlapped(analyst: Analyst, jobs: Sequence[Job], report: Report) -> None:
    """Reports in the order of the jobs, one at a time. On Ctrl-C, the study that is being written is finished."""
    if len(jobs) < 2:
        for job in jobs:
            report(job, finish(analyst.steps(job)))
        return

    def read(job: Job) -> tuple[Steps, int | Outcome]:
        steps = analyst.steps(job)
        return steps, step(steps)

    def write(job: Job, steps: Steps, state: int | Outcome) -> None:
        report(job, state if isinstance(state, Outcome) else finish(steps))

    with ThreadPoolExecutor(1, "reader") as reader, ThreadPoolExecutor(1, "writer") as writer:
        reading: Future[tuple[Steps, int | Outcome]] | None = None
        writing: Future[None] = writer.submit(lambda: None)
        for job, following in zip(jobs, [*jobs[1:], None], strict=True):
            steps, state = (reading or reader.submit(read, job)).result()
            large = isinstance(state, int) and state > LARGE_PIXELS
            reading = reader.submit(read, following) if following and not large else None
            if not isinstance(state, Outcome):
                state = step(steps)  # In this thread, where Ctrl-C arrives.
            writing.result()
            writing = writer.submit(write, job, steps, state)
            if large:
                writing.result()
        writing.result()
