"""The one architecture behind the short-axis and long-axis U-Nets (D2)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu
from torch.nn.utils.fusion import fuse_conv_bn_eval

PATCH = 2
"""The first layer reads, and the last writes, squares of this many pixels: fine detail at a quarter of the cost."""
TRIMMED_LEVELS = 2
"""The finest levels of the decoder, which may be run on the middle of the image alone."""
TRIM_STEP = PATCH * 2**TRIMMED_LEVELS


def _layer(before: int, after: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * ((kernel - 1) // 2)
    return nn.Sequential(nn.Conv2d(before, after, kernel, stride, padding, dilation, bias=False), nn.BatchNorm2d(after))


def _trimmed(features: Tensor, trim: tuple[int, int], stride: int) -> Tensor:
    a, b = (pixels // stride for pixels in trim)
    return features[:, :, a : -a or None, b : -b or None]


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = _layer(width, width, dilation=dilation), _layer(width, width, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return relu(self.second(relu(self.first(features), inplace=True)).add_(features), inplace=True)


class DilatedUNet(nn.Module):
    """A residual U-Net with batch norm, whose lowest level sees the whole image through dilated convolutions.

    Args:
        widths: the channels of each level. The image's sides must be multiples of 2 ** len(widths).
        bottom_blocks: residual blocks at the lowest level, dilated by 1, 2, 3 and so on.
    """

    def __init__(
        self, in_channels: int, out_channels: int, widths: Sequence[int] = (32, 64, 96, 128), bottom_blocks: int = 3
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        # Even kernels keep each coarse pixel centred on the fine ones, so that no direction is favoured.
        self.down = nn.ModuleList(
            [_layer(in_channels, widths[0], 2 * PATCH, PATCH), *(_layer(*pair, 2, 2) for pair in pairwise(widths))]
        )
        self.encode = nn.ModuleList(_Residual(width) for width in widths[:-1])
        self.bottom = nn.Sequential(*(_Residual(widths[-1], block + 1) for block in range(bottom_blocks)))
        self.up = nn.ModuleList(_layer(wide, narrow, 1) for narrow, wide in pairwise(widths))
        self.decode = nn.ModuleList(_Residual(width) for width in widths[:-1])
        self.output = nn.Conv2d(widths[0], out_channels * PATCH**2, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> "DilatedUNet":
        """The network that these tensors came from, whatever its widths."""
        levels, blocks = (
            len({key.split(".")[1] for key in state if key.startswith(f"{part}.")}) for part in ("down", "bottom")
        )
        network = cls(
            in_channels=state["down.0.0.weight"].shape[1],
            out_channels=len(state["output.bias"]) // PATCH**2,
            widths=[len(state[f"down.{level}.0.weight"]) for level in range(levels)],
            bottom_blocks=blocks,
        )
        network.load_state_dict(state)
        return network

    def fold_batch_norm(self) -> None:
        for layer in list(self.modules()):
            if isinstance(layer, nn.Sequential) and isinstance(layer[-1], nn.BatchNorm2d):
                layer[0] = fuse_conv_bn_eval(layer[0], layer.pop(1))  # type: ignore[type-var,arg-type]

    def forward(self, images: Tensor, trim: tuple[int, int] = (0, 0)) -> Tensor:
        """The maps lack `trim` pixels, multiples of TRIM_STEP, at both ends of each axis. The whole image is seen."""
        features, skipped = images.contiguous(memory_format=torch.channels_last), []
        for down, encode in zip(self.down, [*self.encode, self.bottom], strict=True):
            features = encode(relu(down(features), inplace=True))
            skipped.append(features)
        for level in reversed(range(len(self.up))):
            if level == min(TRIMMED_LEVELS, len(self.up)) - 1:
                *skipped, features = (
                    _trimmed(each, trim, PATCH << depth) for depth, each in enumerate([*skipped[: level + 1], features])
                )
            features = interpolate(self.up[level](features), scale_factor=2.0).to(skipped[level])
            features = self.decode[level](relu(features.add_(skipped[level]), inplace=True))
        # As `pixel_shuffle`, which takes twice as long on channels-last tensors.
        patches = self.output(features).unflatten(1, (self.out_channels, PATCH, PATCH))
        return patches.permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3).float()
