"""The one architecture behind LM, CTR and MB (T4)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, elu
from torch.nn.utils.fusion import fuse_conv_bn_eval

MAXOUT_WAYS = 3
REDUCTION = 16
"""Four of the eight convolutions have stride 2."""
OUTPUT_UNIT_MM = 10.0


class RegressionNet(nn.Module):
    """Eight convolutions, a separable one with maxout, and three dense layers. Defaults are Tan's table 2.

    Args:
        in_channels: 1 for an image, 2 with its harmonic.
        lengths: how many outputs are millimetres.
        presence: add a last output, the logit of "the left ventricle is here".
        window: the input that one prediction sees.
        cyclic: the last axis is an angle. The output is then [n, output, angle]: a prediction for the
            window centred on each angle, all from one pass round the circle.
        angle_step: in training mode, predict every 1st, 2nd, 4th or 8th angle only, which costs less.
    """

    output_scale: Tensor

    def __init__(
        self,
        in_channels: int = 2,
        lengths: int = 2,
        presence: bool = False,
        window: Sequence[int] = (96, 96),
        cyclic: bool = False,
        channels: Sequence[int] = (64, 64, 64, 64, 96, 96, 96, 96),
        kernels: Sequence[int] = (5, 5, 5, 5, 3, 3, 3, 3),
        hidden: int = 320,
        batch_norm: bool = False,
        angle_step: int = 1,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, lengths + presence
        self.cyclic = cyclic
        self.angle_step = angle_step
        self.convolutions = nn.ModuleList(
            nn.Conv2d(before, after, kernel, bias=not batch_norm)
            for before, after, kernel in zip([in_channels, *channels[:-1]], channels, kernels, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) if batch_norm else nn.Identity() for width in channels)
        last = channels[-1]
        self.depthwise = nn.Conv2d(last, last, (window[0] // REDUCTION, window[1] // REDUCTION), groups=last)
        self.pointwise = nn.Linear(last, hidden * MAXOUT_WAYS)
        self.dense = nn.Sequential(nn.Linear(hidden, hidden), nn.ELU(), nn.Linear(hidden, hidden), nn.ELU())
        self.output = nn.Linear(hidden, lengths + presence)
        self.register_buffer("output_scale", torch.tensor([OUTPUT_UNIT_MM] * lengths + [1.0] * presence))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor], *, cyclic: bool) -> "RegressionNet":
        """The network that these tensors came from, whatever its widths."""
        shapes = [state[f"convolutions.{layer}.weight"].shape for layer in range(8)]
        lengths = int((state["output_scale"] == OUTPUT_UNIT_MM).sum())
        network = cls(
            in_channels=shapes[0][1],
            lengths=lengths,
            presence=len(state["output_scale"]) > lengths,
            window=[size * REDUCTION for size in state["depthwise.weight"].shape[2:]],
            cyclic=cyclic,
            channels=[shape[0] for shape in shapes],
            kernels=[shape[2] for shape in shapes],
            hidden=state["output.weight"].shape[1],
            batch_norm="norms.0.weight" in state,
        )
        network.load_state_dict(state)
        return network

    def fold_batch_norm(self) -> None:
        for layer, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                self.convolutions[layer], self.norms[layer] = fuse_conv_bn_eval(convolution, norm), nn.Identity()

    def forward(self, images: Tensor, angle_step: int = 0) -> Tensor:
        step = angle_step or (self.angle_step if self.training else 1)
        features = images.contiguous(memory_format=torch.channels_last)
        dilation = 1
        for layer, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            weight, bias = convolution.weight, convolution.bias
            assert isinstance(weight, Tensor) and not isinstance(bias, nn.Module)
            stride, reach = 2 - layer % 2, weight.shape[-1] // 2
            if self.cyclic:
                # Angles are skipped only down to the step asked for. After that a stride keeps every
                # angle, and the layers that follow reach twice as far instead.
                skip = min(stride, step)
                features = _wrap(features, reach * dilation)
                features = conv2d(features, weight, bias, (stride, skip), (reach, 0), (1, dilation))
                step, dilation = step // skip, dilation * stride // skip
            else:
                features = conv2d(features, weight, bias, stride, reach)
            features = elu(norm(features), inplace=True)

        weight = self.depthwise.weight
        if self.cyclic:
            features = _wrap(features, (weight.shape[-1] - 1) * dilation // 2)
        features = conv2d(features, weight, self.depthwise.bias, dilation=(1, dilation), groups=weight.shape[0])
        features = self.pointwise(features[:, :, 0].mT).unflatten(-1, (MAXOUT_WAYS, -1)).amax(dim=-2)
        outputs = (self.output(self.dense(features)).float() * self.output_scale).mT
        return outputs if self.cyclic else outputs[..., 0]


def _wrap(features: Tensor, reach: int) -> Tensor:
    """Circular padding of the angles. Unlike `pad`, its gradient stays channels-last."""
    head, body, tail = features.permute(0, 2, 3, 1).split([reach, features.shape[-1] - 2 * reach, reach], dim=2)
    return torch.cat([tail, head, body, tail, head], dim=2).permute(0, 3, 1, 2)
