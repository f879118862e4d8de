"""Slices and views side by side, one on each core."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

MOST_THREADS = 8
"""More would only wait for each other's Python, and each holds a batch in memory."""

Item = TypeVar("Item")
Value = TypeVar("Value")


def side_by_side(function: Callable[[Item], Value], items: Iterable[Item], device: torch.device) -> list[Value]:
    """`map`, on as many threads as torch has. One slice's operations are too small for torch to share out well.

    Modes such as `torch.inference_mode` belong to a thread, so `function` must enter its own.
    """
    items, threads = list(items), torch.get_num_threads()
    workers = min(threads, len(items), MOST_THREADS)
    if workers < 2 or device.type != "cpu":
        return list(map(function, items))
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(function, items))
    finally:
        torch.set_num_threads(threads)  # The workers' setting also became that of every thread yet to start.
