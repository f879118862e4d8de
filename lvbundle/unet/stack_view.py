"""A stack as a short-axis U-Net sees it, and what the network's maps show."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from lvbundle.networks import DilatedUNet
from lvbundle.networks.inputs import UNET_FIELD_MM, neighbour_indices, unet_grid, z_score
from lvbundle.networks.maps import class_probabilities
from lvbundle.networks.unet import TRIM_STEP
from lvbundle.parallel import side_by_side
from lvbundle.refine.outlines import Outlines
from lvbundle.regression.slice_model import SliceModel
from lvbundle.sampling import Frame, sample
from lvbundle.unet.frame import HeartFrame
from lvbundle.unet.tracing import trace

BATCH = 32
MARGIN_MM, RIM_MM = 12.0, 4.0
"""The maps reach at least this far beyond the ventricles of the first look, and this much of their edge is watched."""


class StackView:
    """Some phases of every slice, sampled in one frame."""

    def __init__(
        self,
        slices: Sequence[SliceModel],
        depths_mm: np.ndarray,
        frame: HeartFrame,
        pixel_mm: float,
        phases: list[int] | slice,
    ) -> None:
        self.device = slices[0].frames.device
        self.points = unet_grid(pixel_mm).to(self.device)
        self.frames = [frame.on(model.plane, self.device) for model in slices]
        a, b = (max(UNET_FIELD_MM / 2 - MARGIN_MM - reach, 0) // (TRIM_STEP * pixel_mm) for reach in frame.reach_mm)
        self.trim, self.rim = (int(a) * TRIM_STEP, int(b) * TRIM_STEP), round(RIM_MM / pixel_mm)
        self.neighbours = neighbour_indices(depths_mm * frame.zoom).tolist()
        sampled = side_by_side(
            lambda i: self._sample(slices[i], self.frames[i], phases), range(len(slices)), self.device
        )
        self.images, self.visible = zip(*sampled, strict=True)

    def _sample(self, model: SliceModel, frame: Frame, phases: list[int] | slice) -> tuple[Tensor, Tensor]:
        cine = model.frames[phases].transpose(0, 1)
        values, inside = sample(cine, model.plane.pixel_mm, frame.to_source(self.points[None]))
        blank = cine.amax(dim=(2, 3)) == cine.amin(dim=(2, 3))
        return z_score(values, inside)[0], inside[0] & ~blank.reshape(-1, 1, 1, 1)

    def inputs(self, index: int, channels: int) -> Tensor:
        """[phase, channel, a, b]: the slice, its neighbour, and for each of two phases the other."""
        shown = [self.images[index], self.images[self.neighbours[index]]]
        return torch.stack([*shown, shown[0].flip(0)] if channels > 2 else shown, dim=-1).movedim(-1, 1)

    @torch.inference_mode()
    def predict(self, network: DilatedUNet, inputs: Tensor) -> Tensor:
        """[n, channel, a, b]: the probabilities of the cavity, the whole left ventricle and the right, then presence.

        They are drawn about the heart alone, unless a ventricle turns out to reach beyond that.
        """
        for a, b in dict.fromkeys([self.trim, (0, 0)]):
            outputs = torch.cat([network(batch, (a, b)) for batch in inputs.split(BATCH)])
            maps = torch.cat([class_probabilities(outputs)[:, 1:], outputs[:, -1:]], dim=1)
            maps[:, 1] += maps[:, 0]
            drawn = maps[:, 1:3].amax(dim=(0, 1)) > 0.5
            if drawn.sum() == drawn[self.rim : -self.rim, self.rim : -self.rim].sum():
                break
        return pad(maps, (b, b, a, a))

    def traced(self, maps: Tensor, index: int, start_mm: np.ndarray, phases: slice = slice(None)) -> Outlines:
        """A stack of that one slice."""
        regions = maps[:, :3] * self.visible[index][phases]  # Training says nothing of blanks, or beyond an image.
        fields = trace(regions, maps[:, 3:], self.points, self.frames[index], self.points.new_tensor(start_mm))
        return Outlines(*(field.cpu().double().numpy()[None] for field in fields))
