"""The weights file: one flat dictionary of tensors, with a prefix for each network."""

import hashlib
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from lvbundle.errors import InputError
from lvbundle.networks.regression_net import RegressionNet

NAMES = ("lm", "ctr", "mb")
INPUTS_OUTPUTS = [(1, 4), (2, 3), (2, 3)]


class Networks(nn.Module):
    """LM, CTR and MB. The widths of each are read from its tensors."""

    def __init__(self, state: Mapping[str, Tensor], sha256: str) -> None:
        super().__init__()
        self.lm, self.ctr, self.mb = (
            RegressionNet.from_state(tensors_of(name, state), cyclic=name == "mb") for name in NAMES
        )
        self.sha256 = sha256
        if [(net.in_channels, len(net.output_scale)) for net in (self.lm, self.ctr, self.mb)] != INPUTS_OUTPUTS:
            raise ValueError("A network has the wrong number of inputs or outputs.")
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise ValueError("Some weights are not finite.")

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
        raise InputError(f"{path} does not hold LM, CTR and MB whole; give a model.pt from training.") from error


def store_network(name: str, network: nn.Module, path: Path, others: Mapping[str, Tensor]) -> None:
    """Write `network` as `name` beside the other networks in `others`, with its matrices in half precision."""
    state = {key: value for key, value in others.items() if not key.startswith(f"{name}.")}
    for key, value in network.state_dict().items():
        state[f"{name}.{key}"] = (value.half() if value.ndim > 1 else value).cpu().contiguous()
    unfinished = path.with_suffix(".partial")
    torch.save(state, unfinished)
    unfinished.replace(path)
