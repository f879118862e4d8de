"""The weights file: one flat dictionary of tensors, with a prefix for each network."""

import hashlib
import pickle
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from lvbundle.errors import InputError
from lvbundle.networks.regression_net import RegressionNet
from lvbundle.networks.unet import DilatedUNet

REGRESSION_NETS = {"lm": (1, 4), "ctr": (2, 3), "mb": (2, 3)}
UNETS = {"sa": (2, 5), "sa_fine": (3, 5), "la": (1, 3)}
"""Each network's inputs and outputs."""
LONG_AXIS_NETS = ("lm", "la")
"""Without its own, a method leaves the long axes unused."""
PRIMARY_NET = "sa_fine"


class Networks(nn.Module):
    """CTR and MB, and whichever other networks the file holds. The widths of each are read from its tensors."""

    lm: RegressionNet
    ctr: RegressionNet
    mb: RegressionNet
    sa: DilatedUNet
    sa_fine: DilatedUNet
    la: DilatedUNet

    def __init__(self, state: Mapping[str, Tensor], sha256: str, primary: str | None = None) -> None:
        super().__init__()
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise ValueError("Some weights are not finite.")
        self.sha256, self.primary = sha256, primary or PRIMARY_NET
        for name in REGRESSION_NETS:
            if (tensors := tensors_of(name, state)) or name not in LONG_AXIS_NETS:
                self.add_module(name, RegressionNet.from_state(tensors, cyclic=name == "mb"))
        for name in UNETS:
            if tensors := tensors_of(name, state):
                self.add_module(name, DilatedUNet.from_state(tensors))
        for name, network in self.named_children():
            if (network.in_channels, network.out_channels) != (REGRESSION_NETS | UNETS)[name]:
                raise ValueError(f"{name} has the wrong number of inputs or outputs.")

    @property
    def missing(self) -> list[str]:
        """What the methods with U-Nets cannot do without."""
        return [name for name in UNETS if name not in LONG_AXIS_NETS and not hasattr(self, name)]

    @property
    def device(self) -> torch.device:
        return self.mb.output_scale.device

    def folded(self) -> "Networks":
        """A copy with batch norm folded into the convolutions, which predicts the same in less time."""
        networks = deepcopy(self).eval().requires_grad_(False)
        for network in networks.children():
            assert isinstance(network, RegressionNet | DilatedUNet)
            network.fold_batch_norm()
        return networks

    def forward(self, images: Tensor) -> Tensor:
        """The primary network, which is the one that MONAI's tools check and export."""
        return self.get_submodule(self.primary)(images)

    def __prepare_scriptable__(self) -> nn.Module:
        """What `torch.jit.script` compiles. No branch depends on the input, so a trace holds for every size."""
        network = getattr(self, self.primary)
        return nn.Sequential(torch.jit.trace(network, torch.zeros(1, network.in_channels, 96, 96, device=self.device)))


def tensors_of(name: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(f"{name}."): value for key, value in state.items() if key.startswith(f"{name}.")}


def read_weights(path: str | Path) -> dict[str, Tensor]:
    """The file's tensors. No pickled code is run."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, EOFError, KeyError, RuntimeError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is missing or is not a weights file; give a model.pt from training.") from error


def load_networks(path: str | Path, primary: str | None = None) -> Networks:
    """The trained networks, ready to predict. A file that does not fit is an error."""
    state = read_weights(path)
    try:
        return Networks(state, hashlib.sha256(Path(path).read_bytes()).hexdigest(), primary).eval()
    except (AttributeError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold its networks whole, or lacks ctr or mb; give a model.pt from training."
        ) from error


def as_stored(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """With the matrices in half precision."""
    return {key: (value.half() if value.ndim > 1 else value).cpu().contiguous() for key, value in tensors.items()}


def store_network(name: str, network: nn.Module, path: Path, others: Mapping[str, Tensor]) -> None:
    """Write `network` as `name` beside the other networks in `others`."""
    state = {key: value for key, value in others.items() if not key.startswith(f"{name}.")}
    state |= as_stored(network.state_dict(prefix=f"{name}."))
    unfinished = path.with_suffix(".partial")
    torch.save(state, unfinished)
    unfinished.replace(path)
