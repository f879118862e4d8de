"""A run's `model.pt`: which networks go into it, and where each of them came from."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lvbundle.bundle_command import path_option
from lvbundle.errors import InputError
from lvbundle.networks.weights import REGRESSION_NETS, UNETS, as_stored, read_weights, store_network, tensors_of
from lvbundle.options import SHIPPED_WEIGHTS

logger = logging.getLogger(__name__)


def base_file(base_weights: object) -> Path | None:
    return None if str(base_weights).lower() == "none" else path_option("base_weights", base_weights)


@dataclass(frozen=True)
class ModelFile:
    """Takes the network `name`. Its other networks stay; the first run takes them from `base`, if there is one."""

    name: str
    folder: Path
    base: Path | None
    fine_tune: bool = False

    @property
    def path(self) -> Path:
        return self.folder / "model.pt"

    def checkpoint(self, name: str) -> Path:
        return self.folder / f"{name}_checkpoint.pt"

    def read_checkpoint(self, name: str) -> dict[str, Any]:
        """Empty if there is none."""
        path = self.checkpoint(name)
        try:
            return read_weights(path) if path.exists() else {}
        except InputError as error:
            raise InputError(f"{path} is damaged or is no checkpoint; choose another output folder.") from error

    def check(self) -> None:
        """Before any training: the run will lose nobody's network, and without a base will inherit none."""
        base = _networks(self.base)
        if not self.path.exists():
            return
        in_place = self.base is not None and self.base.samefile(self.path)
        if in_place and self.fine_tune:
            raise InputError(f"{self.path} would be both the start and the result; choose another output folder.")
        for name, tensors in _networks(self.path).items():
            run = self._run_that_made(name, tensors)
            if self.base is None and (run is None or run.get("fine_tuned")):
                raise InputError(
                    f"{self.path} holds a {name} that was not trained there from random weights, and may come from "
                    "the shipped ones; choose another output folder."
                )
            if name == self.name and run is None and (in_place or not _same(tensors, base.get(name))):
                raise InputError(f"{self.path} holds a {name} that this run would destroy; choose another folder.")

    def store(self, network: nn.Module) -> None:
        others = self.path if self.path.exists() else self.base
        store_network(self.name, network, self.path, read_weights(others) if others else {})
        how = f"fine-tuned from {self.base}" if self.fine_tune else "trained from random weights"
        logger.info("%s, %s, is in %s", self.name, how, self.path)
        shipped = _networks(SHIPPED_WEIGHTS if SHIPPED_WEIGHTS.exists() else None)
        if copies := [name for name, tensors in _networks(self.path).items() if _same(tensors, shipped.get(name))]:
            logger.warning("It also holds the shipped %s, so it is for non-commercial use only.", ", ".join(copies))

    def _run_that_made(self, name: str, tensors: Mapping[str, Tensor]) -> dict[str, Any] | None:
        saved = self.read_checkpoint(name)
        return saved if _same(tensors, as_stored(saved.get("network", {}))) else None


def _networks(path: Path | None) -> dict[str, dict[str, Tensor]]:
    state = read_weights(path) if path else {}
    return {name: tensors for name in (*REGRESSION_NETS, *UNETS) if (tensors := tensors_of(name, state))}


def _same(one: Mapping[str, Tensor], other: Mapping[str, Tensor] | None) -> bool:
    return other is not None and one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)
