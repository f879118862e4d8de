"""One job on a worker."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue

from lvbundle.cluster.exchange import MOST_ATTEMPTS, Exchange
from lvbundle.cluster.task import Superseded
from lvbundle.errors import InputError
from lvbundle.io.extras import Extras
from lvbundle.io.output_folder import OutputFolder
from lvbundle.pipeline import Pipeline
from lvbundle.regression import RegressionSettings
from lvbundle.result import Provenance
from lvbundle.runner.analyst import Analyst, finish

PLAN, JOB, OUTCOME = "plan", "{}.job", "{}.outcome"


@dataclass(frozen=True)
class Recipe:
    """For a pipeline with this provenance, but on the worker's own device."""

    provenance: Provenance
    settings: RegressionSettings = field(hash=False)  # The bundle command may have put lists in it.
    weights: Path | None
    """None for those that came with the worker's lvbundle."""
    device: str | None


@dataclass(frozen=True)
class Plan:
    """What the jobs of a run have in common. Its paths are absolute."""

    recipe: Recipe
    inputs: tuple[Path, ...]
    output: Path
    extras: Extras


def work(folder: Path, number: int) -> None:
    """Puts the job's outcome in the exchange. An InputError says that this worker is unfit for any."""
    exchange = Exchange(folder)
    plan = _plan(exchange)
    if exchange.has(OUTCOME.format(number)):  # From a worker that died before it could say so.
        return
    job = exchange.get(JOB.format(number))
    if (permit := exchange.begin(number)) is None:
        message = f"{MOST_ATTEMPTS} workers died on it; give them more memory or time, or analyse it on its own."
        exchange.put(OUTCOME.format(number), (job.failed(message), []))
        return
    analyst = Analyst(_pipeline(plan.recipe), OutputFolder(plan.output, permit), plan.extras)
    with _logged() as records:
        outcome = finish(analyst.steps(job))
    if not permit.exists():
        raise Superseded
    exchange.put(OUTCOME.format(number), (outcome, records), by_way_of=permit.parent)


@lru_cache(maxsize=1)
def _plan(exchange: Exchange) -> Plan:
    plan = exchange.get(PLAN)
    for path in plan.inputs:
        if not path.exists():  # Its studies would fail, and lose their earlier results.
            raise InputError("A worker does not see the input; put it where all can reach it by the same path.")
    return plan


@lru_cache(maxsize=1)
def _pipeline(recipe: Recipe) -> Pipeline:
    wanted = recipe.provenance
    try:
        pipeline = Pipeline(
            recipe.weights,
            method=wanted.method,
            device=recipe.device,
            volume_rule=wanted.volume_rule,
            settings=recipe.settings,
        )
    except InputError as error:
        raise InputError(f"On a worker: {error}") from error
    if pipeline.provenance.weights_sha256 != wanted.weights_sha256:
        raise InputError("A worker has other weights than this machine; give --weights a file that all can reach.")
    return pipeline


@contextmanager
def _logged() -> Iterator[list[logging.LogRecord]]:
    """Afterwards holds what was logged, which is for the user: that a file of theirs was kept aside, for one."""
    queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    records: list[logging.LogRecord] = []
    logger, handler = logging.getLogger("lvbundle"), QueueHandler(queue)
    logger.addHandler(handler)
    try:
        yield records
    finally:
        logger.removeHandler(handler)
        records += (queue.get() for _ in range(queue.qsize()))
