"""What a training run keeps on disk: a checkpoint to resume from, a log, and the finished weights."""

import logging
import time
from pathlib import Path
from typing import Any, cast

import torch
from ignite.engine import Events
from monai.engines import SupervisedEvaluator, SupervisedTrainer
from torch.optim.lr_scheduler import LRScheduler

from lvbundle.errors import InputError
from lvbundle.networks.weights import read_weights, store_network
from lvbundle.training.loading import ExampleLoader

logger = logging.getLogger(__name__)


def _loader(trainer: SupervisedTrainer) -> ExampleLoader:
    return cast(ExampleLoader, trainer.data_loader)


class RunFolder:
    """A handler that validates, logs and checkpoints after every epoch, and resumes where a run stopped.

    The trained network goes into `output_dir/model.pt`. That file's other networks stay; the first run
    takes them from `base_weights`, if there are any.
    """

    def __init__(
        self, name: str, output_dir: str, base_weights: str, scheduler: LRScheduler, validator: SupervisedEvaluator
    ) -> None:
        self.name, self.scheduler, self.validator = name, scheduler, validator
        self.folder, self.base_weights = Path(str(output_dir)), Path(base_weights)
        self.checkpoint = self.folder / f"{name}_checkpoint.pt"
        self.losses: list[float] = []
        self.epoch_start = 0.0

    def attach(self, trainer: SupervisedTrainer) -> None:
        trainer.add_event_handler(Events.STARTED, self._resume)
        trainer.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._end_step)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._end_epoch)
        trainer.add_event_handler(Events.COMPLETED, self._export)

    def _parts(self, trainer: SupervisedTrainer) -> dict[str, Any]:
        return {"network": trainer.network, "optimizer": trainer.optimizer, "scheduler": self.scheduler}

    def _plan(self, trainer: SupervisedTrainer) -> str:
        """What must not change between a run and its resumption."""
        state, examples = trainer.state, _loader(trainer).examples
        return f"{state.max_epochs} epochs of {state.epoch_length} steps on {len(examples)} images; {trainer.network}"

    def _resume(self, trainer: SupervisedTrainer) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self.checkpoint.exists():
            return
        saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        if saved["plan"] != self._plan(trainer):
            raise InputError(f"{self.checkpoint} is from a run with other settings; choose another output_dir.")
        for key, part in self._parts(trainer).items():
            part.load_state_dict(saved[key])
        trainer.state.epoch, trainer.state.iteration = saved["epoch"], saved["iteration"]
        logger.info("%s resumes after epoch %d", self.name, saved["epoch"])

    def _start_epoch(self, trainer: SupervisedTrainer) -> None:
        _loader(trainer).start_at(trainer.state.iteration)
        trainer.set_data(trainer.data_loader)
        self.losses, self.epoch_start = [], time.monotonic()

    def _end_step(self, trainer: SupervisedTrainer) -> None:
        self.losses.append(trainer.state.output["loss"].item())  # type: ignore[index,call-overload]
        self.scheduler.step()

    def _end_epoch(self, trainer: SupervisedTrainer) -> None:
        state = trainer.state
        self.validator.run(state.epoch)
        saved = {key: part.state_dict() for key, part in self._parts(trainer).items()}
        unfinished = self.checkpoint.with_suffix(".partial")
        torch.save(
            {**saved, "epoch": state.epoch, "iteration": state.iteration, "plan": self._plan(trainer)}, unfinished
        )
        unfinished.replace(self.checkpoint)

        metrics = ", ".join(f"{key} {float(value):.3f}" for key, value in self.validator.state.metrics.items())
        minutes_left = (time.monotonic() - self.epoch_start) * ((state.max_epochs or 0) - state.epoch) / 60
        line = (
            f"{self.name} epoch {state.epoch}/{state.max_epochs}: loss {sum(self.losses) / len(self.losses):.3f}; "
            f"validation {metrics}; {minutes_left:.0f} min left"
        )
        logger.info(line)
        with (self.folder / f"{self.name}.log").open("a") as log:
            print(line, file=log)

    def _export(self, trainer: SupervisedTrainer) -> None:
        path = self.folder / "model.pt"
        others = next((read_weights(file) for file in (path, self.base_weights) if file.exists()), {})
        store_network(self.name, trainer.network, path, others)
        logger.info("%s is in %s", self.name, path)
