"""Run some steps of each network's real recipe, and print how much of the time goes on waiting for batches.

python scripts/benchmark_training.py ../shared/data [--networks mb sa] [--steps 36] [--fine-tune] [--batch-size N]

"Waiting" is a share of the step, by the clock. "Making" is the batches' share of all CPU time, wherever they are made:
what the wait would be on one core. "Once" is a first pass over the examples, whose windows are then kept for the run.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from ignite.engine import Events
from monai.bundle import ConfigWorkflow

from lvbundle.commands.train import NETWORKS
from lvbundle.options import BUNDLE_ROOT

WARM_UP_STEPS = 3
SAMPLED_BATCHES = 6


def measure(configs: list[str], steps: int, settings: dict[str, Any]) -> str:
    workflow = ConfigWorkflow(configs, logging_file=False, **settings)
    workflow.initialize()
    trainer, marks = workflow.trainer, []
    loader, batches = trainer.data_loader, trainer.data_loader.dataset
    examples, start_s = list(batches.examples), time.perf_counter()
    if not loader.num_workers:  # Workers start afresh with every epoch.
        for first in range(0, len(examples), batches.size):
            batches.make_batch(examples[first : first + batches.size])
    once_s = time.perf_counter() - start_s

    @trainer.on(Events.GET_BATCH_STARTED | Events.GET_BATCH_COMPLETED | Events.ITERATION_COMPLETED)
    def mark() -> None:
        marks.append((time.perf_counter(), time.process_time()))

    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=WARM_UP_STEPS + steps), trainer.terminate, True)
    workflow.run()
    (waiting_s, making_s), (learning_s, learning_cpu_s) = np.diff(np.reshape(marks, (-1, 3, 2))[-steps:], axis=1).mean(
        0
    )
    if loader.num_workers:
        start_s = time.process_time()
        for number in range(SAMPLED_BATCHES):
            batches[number]
        making_s = (time.process_time() - start_s) / SAMPLED_BATCHES
    step_s, cpu_s = waiting_s + learning_s, making_s + learning_cpu_s
    return (
        f"{batches.size:6}{loader.num_workers:8}{step_s:8.3f}{waiting_s / step_s:9.0%}"
        f"{cpu_s:8.3f}{making_s / cpu_s:8.0%}{once_s:8.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--steps", type=int, default=36)
    parser.add_argument("--fine-tune", action="store_true")
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--num-workers", type=int)
    arguments = parser.parse_args()
    names = ("train.json", "train_fine_tune.json") if arguments.fine_tune else ("train.json",)
    configs = [str(BUNDLE_ROOT / "configs" / name) for name in names]
    settings = {key: value for key in ("batch_size", "num_workers") if (value := getattr(arguments, key)) is not None}
    settings |= {"dataset_dir": str(arguments.data), "steps_per_epoch": WARM_UP_STEPS + arguments.steps}
    logging.getLogger("monai.bundle.workflows").setLevel(logging.ERROR)
    print("network  batch workers step, s  waiting  CPU, s  making once, s")
    for network in arguments.networks:
        with tempfile.TemporaryDirectory() as folder:
            row = measure(configs, arguments.steps, settings | {"network": network, "output_dir": folder})
        print(f"{network:8}{row}", flush=True)


if __name__ == "__main__":
    main()
