"""What a training run keeps on disk: a checkpoint to resume from, a log, and the finished weights."""

import logging
import time
from collections.abc import Mapping
from typing import Any, cast

import torch
from monai.engines import SupervisedEvaluator, SupervisedTrainer
from monai.utils import optional_import
from torch import nn
from torch.optim.lr_scheduler import LRScheduler

from lvbundle.errors import InputError
from lvbundle.fingerprint import fingerprint
from lvbundle.io.output_folder import OutputFolder
from lvbundle.training.loading import ExampleLoader
from lvbundle.training.model_file import ModelFile
from lvbundle.training.processes import process_count, rank, wait_for_all

Events, _ = optional_import("ignite.engine", name="Events")
logger = logging.getLogger(__name__)


def _loader(engine: SupervisedTrainer | SupervisedEvaluator) -> ExampleLoader:
    return cast(ExampleLoader, engine.data_loader)


class RunFolder:
    """A handler that validates, logs and checkpoints after every epoch, and resumes where a run stopped.

    Of several processes all validate and resume, and the first alone writes.

    Args:
        settings: what must not change between a run and its resumption, beside what the trainer shows.
    """

    def __init__(
        self,
        network: nn.Module,
        model_file: ModelFile,
        settings: Mapping[str, object],
        scheduler: LRScheduler,
        validator: SupervisedEvaluator,
    ) -> None:
        self.network, self.model_file, self.scheduler, self.validator = network, model_file, scheduler, validator
        self.name, self.checkpoint = model_file.name, model_file.checkpoint(model_file.name)
        self.plan = dict(settings)
        self.losses: list[float] = []
        self.epoch_start = 0.0
        self.progress: tuple[int, int] | None = None
        """The epochs and steps that are done, from `prepare` until the engine starts."""

    def attach(self, trainer: SupervisedTrainer) -> None:
        trainer.add_event_handler(Events.STARTED, self._start)
        trainer.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._end_step)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._end_epoch)
        trainer.add_event_handler(Events.COMPLETED, self._export)

    def prepare(self, trainer: SupervisedTrainer) -> tuple[int, int]:
        """Read the data and any checkpoint, or refuse. Called before the engine starts, a refusal is one line."""
        self.plan |= self._plan(trainer)
        len(_loader(self.validator).examples)  # A fault in these must not wait for the end of an epoch.
        saved = self.model_file.read_checkpoint(self.name)
        progress = self._resume(trainer, saved) if saved else (0, 0)
        self.model_file.check()
        self.progress = progress
        return progress

    def _resume(self, trainer: SupervisedTrainer, saved: Mapping[str, Any]) -> tuple[int, int]:
        def refusal(other: str) -> InputError:
            return InputError(f"{self.checkpoint} is from a run with {other}; choose another output folder.")

        try:
            if changes := [key for key, value in self.plan.items() if saved["plan"][key] != value]:
                raise refusal(f"other settings ({', '.join(changes)})")
            for key, part in self._parts(trainer).items():
                part.load_state_dict(saved[key])
            return saved["epoch"], saved["iteration"]
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise refusal("another optimiser or another version of lvbundle, and cannot be resumed") from error

    def _plan(self, trainer: SupervisedTrainer) -> dict[str, object]:
        start = self.network.state_dict().values() if self.model_file.fine_tune else ()
        data = (each for example in _loader(trainer).examples for each in (example.image, example.label))
        return {
            "epochs": trainer.state.max_epochs,
            "steps": trainer.state.epoch_length,
            "processes": process_count(),
            "network": str(self.network),
            "first weights": fingerprint([tensor.cpu().numpy() for tensor in start]),
            "images or labels": fingerprint([tensor.numpy() for tensor in data if tensor is not None]),
        }

    def _parts(self, trainer: SupervisedTrainer) -> dict[str, Any]:
        return {"network": self.network, "optimizer": trainer.optimizer, "scheduler": self.scheduler}

    def _start(self, trainer: SupervisedTrainer) -> None:
        trainer.state.epoch, trainer.state.iteration = self.progress or self.prepare(trainer)
        self.progress = None
        if rank() == 0:
            OutputFolder(self.model_file.folder).prepare()
        if trainer.state.epoch:
            if rank() == 0:
                logger.info("%s resumes after epoch %d", self.name, trainer.state.epoch)
        elif self.model_file.fine_tune:
            self._log(f"before tuning: validation {self._validate()}")

    def _start_epoch(self, trainer: SupervisedTrainer) -> None:
        _loader(trainer).start_at(trainer.state.iteration)
        trainer.set_data(trainer.data_loader)
        self.losses, self.epoch_start = [], time.monotonic()

    def _end_step(self, trainer: SupervisedTrainer) -> None:
        self.losses.append(trainer.state.output["loss"].item())  # type: ignore[index,call-overload]
        self.scheduler.step()

    def _end_epoch(self, trainer: SupervisedTrainer) -> None:
        state, metrics = trainer.state, self._validate()
        if rank() == 0:
            saved = {key: part.state_dict() for key, part in self._parts(trainer).items()}
            progress = {"epoch": state.epoch, "iteration": state.iteration, "fine_tuned": self.model_file.fine_tune}
            unfinished = self.checkpoint.with_suffix(".partial")
            torch.save({**saved, **progress, "plan": self.plan}, unfinished)
            unfinished.replace(self.checkpoint)
        minutes_left = (time.monotonic() - self.epoch_start) * ((state.max_epochs or 0) - state.epoch) / 60
        self._log(
            f"epoch {state.epoch}/{state.max_epochs}: loss {sum(self.losses) / len(self.losses):.3f}; "
            f"validation {metrics}; {minutes_left:.0f} min left"
        )

    def _validate(self) -> str:
        self.validator.run()
        return ", ".join(f"{key} {float(value):.3f}" for key, value in self.validator.state.metrics.items())

    def _log(self, line: str) -> None:
        if rank() == 0:
            logger.info("%s %s", self.name, line)
            with (self.model_file.folder / f"{self.name}.log").open("a") as log:
                print(self.name, line, file=log)

    def _export(self) -> None:
        if rank() == 0:
            self.model_file.store(self.network)
        wait_for_all()
