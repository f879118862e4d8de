"""The weights file: one flat dictionary of tensors, with a prefix for each network."""

import hashlib
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from lvbundle.errors import InputError
from lvbundle.networks.regression_net import RegressionNet
from lvbundle.networks.unet import DilatedUNet

REGRESSION_NETS = {"lm": (1, 4), "ctr": (2, 3), "mb": (2, 3)}
UNETS = {"sa": (2, 5), "sa_fine": (3, 5), "la": (1, 3)}
"""Each network's inputs and outputs."""


class Networks(nn.Module):
    """LM, CTR and MB, and whichever U-Nets the file holds. The widths of each are read from its tensors."""

    sa: DilatedUNet
    sa_fine: DilatedUNet
    la: DilatedUNet

    def __init__(self, state: Mapping[str, Tensor], sha256: str) -> None:
        super().__init__()
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise ValueError("Some weights are not finite.")
        self.sha256 = sha256
        self.lm, self.ctr, self.mb = (
            RegressionNet.from_state(tensors_of(name, state), cyclic=name == "mb") for name in REGRESSION_NETS
        )
        for name in UNETS:
            if tensors := tensors_of(name, state):
                self.add_module(name, DilatedUNet.from_state(tensors))
        for name, network in self.named_children():
            if (network.in_channels, network.out_channels) != (REGRESSION_NETS | UNETS)[name]:
                raise ValueError(f"{name} has the wrong number of inputs or outputs.")

    @property
    def missing(self) -> list[str]:
        return [name for name in UNETS if not hasattr(self, name)]

    @property
    def device(self) -> torch.device:
        return self.mb.output_scale.device

    def forward(self, polar_maps: Tensor) -> Tensor:
        """MB, as the network that MONAI's single-network tools see."""
        return self.mb(polar_maps)


def tensors_of(name: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(f"{name}."): value for key, value in state.items() if key.startswith(f"{name}.")}


def read_weights(path: str | Path) -> dict[str, Tensor]:
    """The file's tensors. No pickled code is run."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, EOFError, KeyError, RuntimeError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is missing or is not a weights file; give a model.pt from training.") from error


def load_networks(path: str | Path) -> Networks:
    """The trained networks, ready to predict. A file that does not fit is an error."""
    state = read_weights(path)
    try:
        return Networks(state, hashlib.sha256(Path(path).read_bytes()).hexdigest()).eval()
    except (AttributeError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} does not hold its networks whole; give a model.pt from training.") from error


def store_network(name: str, network: nn.Module, path: Path, others: Mapping[str, Tensor]) -> None:
    """Write `network` as `name` beside the other networks in `others`, with its matrices in half precision."""
    state = {key: value for key, value in others.items() if not key.startswith(f"{name}.")}
    for key, value in network.state_dict().items():
        state[f"{name}.{key}"] = (value.half() if value.ndim > 1 else value).cpu().contiguous()
    unfinished = path.with_suffix(".partial")
    torch.save(state, unfinished)
    unfinished.replace(path)
