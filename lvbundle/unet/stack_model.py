"""The quick look at every phase, and the close one at ED and ES. Outlines come out as arrays in true mm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from lvbundle.networks import DilatedUNet
from lvbundle.parallel import side_by_side
from lvbundle.refine.extent import SURE
from lvbundle.refine.outlines import Outlines
from lvbundle.regression.slice_model import SliceModel
from lvbundle.result import area_mm2, rays
from lvbundle.unet.frame import HeartFrame
from lvbundle.unet.stack_view import StackView
from lvbundle.unet.tracing import ANGLES

QUICK_PIXEL_MM, CLOSE_PIXEL_MM = 2.0, 1.0
MIRRORS = ((3,), (2,), (2, 3))
"""The axes to flip. A mean over these and the image itself is the same for a mirrored image."""
SAME_WALL_MM, MOST_HAZE_MM2 = 1.5, 100.0
"""In the zoomed frame. One close look will do with walls this near the quick one's, and a right ventricle so clear."""
TIP_MM2 = 500.0
"""Or where the ventricle is smaller than this, and so hardly adds to a volume."""
QUICK_WEIGHT = 0.2
"""The quick look's say in walls on which the two agree."""


@dataclass(frozen=True, eq=False)
class StackModel:
    slices: Sequence[SliceModel]
    depths_mm: np.ndarray
    """Each slice's position, rising from the base to the apex."""
    starts_mm: np.ndarray
    """[slice, 2]: roughly where the ventricle is."""

    def quick_outlines(self, network: DilatedUNet, frame: HeartFrame, phases: slice = slice(None)) -> Outlines:
        view = StackView(self.slices, self.depths_mm, frame, QUICK_PIXEL_MM, phases)

        def look(index: int) -> Outlines:
            maps = view.predict(network, view.inputs(index, network.in_channels))
            return view.traced(maps, index, self.starts_mm[index])

        return Outlines.joined(side_by_side(look, range(len(self.slices)), view.device))

    def close_outlines(
        self, network: DilatedUNet, frame: HeartFrame, ends: list[int], quick: Outlines, one_may_do: bool
    ) -> Outlines:
        """The mean over four mirror images, unless `one_may_do` and the first leaves no doubt."""
        slices, phases = range(len(self.slices)), sorted(set(ends))  # A single phase is both ED and ES.
        view = StackView(self.slices, self.depths_mm, frame, CLOSE_PIXEL_MM, phases)

        def look(image: tuple[int, int]) -> Outlines:
            index, phase = image
            which = slice(phases.index(phase), phases.index(phase) + 1)
            inputs = view.inputs(index, network.in_channels)[which]
            maps = view.predict(network, inputs)
            first = view.traced(maps, index, self.starts_mm[index], which)
            if one_may_do and (settled := _settled(first, maps[0, 2], quick.at([index], [phase]), frame.zoom)):
                return settled
            others = view.predict(network, torch.cat([inputs.flip(axes) for axes in MIRRORS])).split(1)
            mirrored = (each.flip(axes) for each, axes in zip(others, MIRRORS, strict=True))
            return view.traced(sum(mirrored, maps) / (1 + len(MIRRORS)), index, self.starts_mm[index], which)

        # The doubtful ones first, so that no core is left with a long look at the end.
        images = sorted(product(slices, phases), key=lambda image: abs(quick.logits[image]))
        found = dict(zip(images, side_by_side(look, images, view.device), strict=True))
        return Outlines.joined([Outlines.joined([found[index, end] for end in ends], axis=1) for index in slices])


def _settled(close: Outlines, right: Tensor, quick: Outlines, zoom: float) -> Outlines | None:
    """One image's outlines, if the two looks leave no doubt that matters. `right` is the close look's map."""
    if close.logits < -SURE and quick.logits < 0:
        return close
    if _haze_mm2(right) > MOST_HAZE_MM2:
        return None
    changes_mm = quick.radii_mm + (quick.centres_mm - close.centres_mm) @ rays(ANGLES).T - close.radii_mm
    if min(close.logits, quick.logits) > SURE and np.abs(changes_mm).mean() * zoom < SAME_WALL_MM:
        return replace(close, radii_mm=(close.radii_mm + QUICK_WEIGHT * changes_mm).clip(min=0))
    return close if max(area_mm2(each.radii_mm).max() for each in (close, quick)) * zoom**2 < TIP_MM2 else None


def _haze_mm2(region: Tensor) -> float:
    """How much of a map [a, b] is undecided, beyond what a clear edge accounts for."""
    edge = (region.diff(dim=0).abs().sum() + region.diff(dim=1).abs().sum()) / 2
    return float((region * (1 - region)).sum() - edge) * CLOSE_PIXEL_MM**2
