"""Drawing batches."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from lvbundle.training.batches import Batch
from lvbundle.training.example import Example
from lvbundle.training.processes import process_count, rank

MOST_WORKERS = {"cpu": 2, "cuda": 8}


def default_workers(device: str | torch.device) -> int:
    """Processes to make batches ahead. Only on Linux can they share the examples instead of copying them."""
    cores = len(os.sched_getaffinity(0)) // process_count() if sys.platform == "linux" else 1
    return max(0, min(cores - 1, MOST_WORKERS[torch.device(device).type]))


class _Batches(Dataset[Batch]):
    """Batch n depends on the seed and n alone, so a resumed run sees what an unbroken one would."""

    def __init__(
        self, examples: Sequence[Example], make_batch: Callable[[list[Example]], Batch], size: int, seed: int
    ) -> None:
        self.examples, self.make_batch, self.size, self.seed = examples, make_batch, size, seed

    @cached_property
    def weights(self) -> torch.Tensor:
        return torch.tensor([example.weight for example in self.examples])

    def __getitem__(self, number: int) -> Batch:
        gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        with torch.random.fork_rng(devices=gpus):
            for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
                generator.manual_seed(self.seed * 1_000_003 + number)
            drawn = torch.multinomial(self.weights, self.size, replacement=True)
            return self.make_batch([self.examples[index] for index in drawn.tolist()])


class _Numbers(Sampler[int]):
    """The processes take the numbers in turn."""

    def __init__(self, count: int) -> None:
        self.count, self.first = count, 0

    def __iter__(self) -> Iterator[int]:
        return (step * process_count() + rank() for step in range(self.first, self.first + self.count))

    def __len__(self) -> int:
        return self.count


class ExampleLoader(DataLoader[Batch]):
    """`steps` batches of examples drawn by weight. They are the same each time, until `start_at` moves on.

    Several processes share each batch, so that a recipe means the same on any number of them.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        make_batch: Callable[[list[Example]], Batch],
        batch_size: int,
        steps: int,
        seed: int = 0,
        num_workers: int = 0,
    ) -> None:
        self.examples, self.numbers = examples, _Numbers(steps)
        batches = _Batches(examples, make_batch, math.ceil(batch_size / process_count()), seed)
        super().__init__(batches, batch_size=None, sampler=self.numbers, num_workers=num_workers)

    def start_at(self, step: int) -> None:
        self.numbers.first = step
