"""MONAI transforms for cine MR. Images are channel-first, [channel, x, y]; a cine's channels are its phases."""

from lvbundle.transforms.dictionary import (
    FirstHarmonicd,
    InversePolarRemapd,
    PolarRemapd,
    ResampleCropd,
    SmallHeartZoomd,
)
from lvbundle.transforms.harmonic import FirstHarmonic
from lvbundle.transforms.polar import InversePolarRemap, PolarRemap
from lvbundle.transforms.resample import ResampleCrop
from lvbundle.transforms.zoom import SmallHeartZoom

__all__ = [
    "FirstHarmonic",
    "FirstHarmonicd",
    "InversePolarRemap",
    "InversePolarRemapd",
    "PolarRemap",
    "PolarRemapd",
    "ResampleCrop",
    "ResampleCropd",
    "SmallHeartZoom",
    "SmallHeartZoomd",
]
