"""The work of searching inputs for studies: how far it is, and its spread over several cores."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from threading import Thread
from typing import TypeVar

from lvbundle.errors import InputError
from lvbundle.io.dicom.headers import Recent

T = TypeVar("T")
R = TypeVar("R")
LEAST_PARTS = 10
"""Fewer are not worth starting processes for."""
MOST_PROCESSES = 4
"""More would wait for the one that gathers what they find."""


@dataclass(frozen=True)
class Search:
    """What the parts of one search have in common, and the share of the work that this part is."""

    advance: Callable[[float], None] | None = None
    """Is told each further share that is done."""
    parallel: bool = False
    share: float = 1.0
    recent: Recent = field(default_factory=Recent)

    def part(self, share: float) -> "Search":
        return replace(self, share=self.share * share)

    def done(self) -> None:
        if self.advance:
            self.advance(self.share)

    def each(self, function: Callable[[T, "Search"], R], items: Sequence[T]) -> Iterator[R]:
        """In order, with an equal part for each item."""
        part = self.part(1 / max(len(items), 1))
        cores = _cores_for_forks() if self.parallel else 1
        if cores == 1 or len(items) < LEAST_PARTS:
            yield from map(function, items, repeat(part))
            return
        pool = ProcessPoolExecutor(min(cores, MOST_PROCESSES), multiprocessing.get_context("fork"), _follow_parent)
        try:
            for result in pool.map(function, items, repeat(Search())):
                part.done()
                yield result
        except BrokenExecutor as error:
            raise InputError("A process of the search was killed; check the memory, and repeat the command.") from error
        finally:
            pool.shutdown(cancel_futures=True)


def _cores_for_forks() -> int:
    """Only a fork starts at once and does not run the user's script again, and only on Linux is it safe."""
    in_a_pool = multiprocessing.current_process().daemon  # Such a process may start no others.
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" and not in_a_pool else 1


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle. If that is killed, a pool's processes would wait for ever."""

    def end_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()
