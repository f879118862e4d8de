"""Hands a run's jobs to the workers, and reports each once."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from stat import S_IRWXG, S_IRWXO
from typing import TYPE_CHECKING

from lvbundle.cluster import task
from lvbundle.cluster.exchange import Exchange
from lvbundle.cluster.worker import JOB, OUTCOME, PLAN, Plan, Recipe
from lvbundle.errors import InputError, require_extra
from lvbundle.options import SHIPPED_WEIGHTS
from lvbundle.runner.analyst import Analyst, Job, Report
from lvbundle.runner.progress import say
from lvbundle.version import __version__

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_S = 10
QUIET_S = 5
"""After so long without an outcome, the scheduler is asked whether it has workers."""
LOST = "The scheduler has gone. The finished studies are kept; start it again and repeat the command."


@dataclass(frozen=True)
class Cluster:
    """A running Dask scheduler, and what its workers are to load."""

    address: str
    weights: Path | None = None
    """By default, those that came with each worker's lvbundle."""
    device: str | None = None
    """By default, each worker's GPU if it has one."""

    @classmethod
    def of(cls, address: object, weights: str | Path | None = None, device: str | None = None) -> "Cluster | None":
        """From a command's options. None without an address."""
        if address is None:
            return None
        require_extra("cluster", "--scheduler")
        if not (isinstance(address, str) and re.fullmatch(r"(\w+://)?[^/]+:\d+", address)):
            raise InputError(f"{address!r} is no scheduler's address; give one like tcp://host:8786.")
        own = Path(weights or SHIPPED_WEIGHTS).absolute()
        return cls(address, None if own == SHIPPED_WEIGHTS else own, device)

    @contextmanager
    def connected(self, analyst: Analyst, inputs: Sequence[Path]) -> Iterator[Callable[[Sequence[Job], Report], None]]:
        """Gives a function that has the workers do as `analyst` would."""
        from distributed import Client

        recipe = Recipe(analyst.pipeline.provenance, analyst.pipeline.settings, self.weights, self.device)
        present = tuple(path.absolute() for path in inputs if path.exists())
        plan = Plan(recipe, present, analyst.output.path.absolute(), analyst.extras)
        try:
            client = Client(self.address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"No Dask scheduler answers at {self.address}; start it, or check the address.") from error
        with client:
            yield partial(_run, client, analyst, plan)


def _run(client: "Client", analyst: Analyst, plan: Plan, jobs: Sequence[Job], report: Report) -> None:
    """However this ends, the exchange goes, and with it the permits of the workers that are still busy."""
    ended: SimpleQueue[tuple[int, Future]] = SimpleQueue()
    futures: dict[int, Future] = {}

    def submit(number: int) -> None:
        futures[number] = client.submit(task.analyse, number, str(exchange.folder), __version__, pure=False)
        futures[number].add_done_callback(lambda future: ended.put((number, future)))

    with analyst.output.scratch() as folder:
        folder.chmod(folder.stat().st_mode & ~(S_IRWXG | S_IRWXO))
        exchange = Exchange(folder.absolute())
        exchange.put(PLAN, plan)
        for number, job in enumerate(jobs):
            exchange.put(JOB.format(number), job)
            submit(number)
        retried = False
        while futures:
            number, future = _next(ended, client)
            if _has_outcome(future):
                outcome, records = exchange.get(OUTCOME.format(number), wait=True)
                for record in records:
                    logging.getLogger(record.name).handle(record)
                report(jobs[number], outcome)
                futures.pop(number).release()
            else:
                if not retried:
                    say("Workers have died, and their studies are sent again; their logs may say why.")
                retried = True
                submit(number)


def _next(ended: "SimpleQueue[tuple[int, Future]]", client: "Client") -> "tuple[int, Future]":
    told = False
    while client.status == "running":
        with suppress(Empty):
            return ended.get(timeout=QUIET_S)
        with suppress(OSError):  # The status will show it.
            if not told and (told := not client.nthreads()):
                say("The cluster has no workers; waiting for some.")
    raise InputError(LOST)


def _has_outcome(future: "Future") -> bool:
    from distributed import KilledWorker

    try:
        if future.status in ("error", "cancelled"):  # To ask for any other's result would wait on its worker.
            future.result()
        return True
    except (KilledWorker, task.Superseded):
        return False  # Dask also blames the jobs that only waited on a worker, so the workers keep their own count.
    except InputError:
        raise
    except CancelledError as error:
        raise InputError(LOST) from error
    except Exception as error:
        raise InputError(
            f"The cluster could not run lvbundle ({type(error).__name__}: {error}); install it for the scheduler "
            "and every worker, and check the disk."
        ) from error
