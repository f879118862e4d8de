"""What differs between a run that starts from trained weights and one that starts from random ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn

from lvbundle.errors import InputError
from lvbundle.networks import RegressionNet, load_networks
from lvbundle.networks.weights import LONG_AXIS_NETS
from lvbundle.training.datalist import read_examples
from lvbundle.training.example import Example


def tunable(name: str, base: Path | None, like: nn.Module) -> nn.Module:
    """A trained network, to train further. `like` is the recipe's untrained one.

    Its batch norms keep their statistics. Those of a few subjects, in small batches, would suit nobody else.
    """
    network = getattr(load_networks(base), name, None) if base else None
    if network is None:
        raise InputError(f"There is no {name} to fine-tune in {base or 'no weights'}; give weights that hold it.")
    if isinstance(like, RegressionNet):
        network.angle_step = like.angle_step
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(_keep_statistics)  # The trainer calls `train()` before every step.
    return network


def _keep_statistics(layer: nn.Module, _: object) -> None:
    layer.eval()


def taught_examples(name: str, examples: Sequence[Example]) -> Sequence[Example]:
    """For a run from random weights, where a class that no label shows would come out as anything at all."""
    if name not in LONG_AXIS_NETS and not any(example.has_myocardium for example in examples):
        raise InputError("No training label has myocardium (2), so mass cannot be learnt; add some, or fine-tune.")
    if any(example.has_right_ventricle for example in examples):
        return examples
    return [replace(example, has_right_ventricle=True) for example in examples]  # It learns to draw none.


class Examples(Sequence[Example]):
    """What `read_examples` gives, read on first use: MONAI's checks build a config where there are no data.

    Args:
        untrained: the network that is to learn from them, if it starts from random weights.
    """

    def __init__(self, untrained: str | None = None, **arguments: Any) -> None:
        self.untrained, self.arguments = untrained, arguments

    @cached_property
    def _read(self) -> Sequence[Example]:
        examples = read_examples(**self.arguments)
        return taught_examples(self.untrained, examples) if self.untrained else examples

    def __getitem__(self, index: Any) -> Any:
        return self._read[index]

    def __iter__(self) -> Iterator[Example]:
        return iter(self._read)

    def __len__(self) -> int:
        return len(self._read)
