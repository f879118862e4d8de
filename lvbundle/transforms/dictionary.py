"""Dictionary forms of the transforms, for bundle configs."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.transforms import MapTransform

from lvbundle.transforms.harmonic import FirstHarmonic
from lvbundle.transforms.polar import InversePolarRemap, PolarRemap
from lvbundle.transforms.resample import ResampleCrop
from lvbundle.transforms.zoom import SmallHeartZoom


class _Keyed(MapTransform):
    """Applies `array_form(**settings)` to each key, about the point under `centre_key` if one is named."""

    array_form: Callable[..., Callable[..., Any]]

    def __init__(
        self, keys: KeysCollection, centre_key: str | None = None, allow_missing_keys: bool = False, **settings: Any
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform = type(self).array_form(**settings)
        self.centre_key = centre_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        centre = {} if self.centre_key is None else {"centre_mm": data[self.centre_key]}
        return {**data, **{key: self.transform(data[key], **centre) for key in self.key_iterator(data)}}


class FirstHarmonicd(_Keyed):
    """Dictionary form of `FirstHarmonic`."""

    array_form = FirstHarmonic


class SmallHeartZoomd(_Keyed):
    """Dictionary form of `SmallHeartZoom`."""

    array_form = SmallHeartZoom


class ResampleCropd(_Keyed):
    """Dictionary form of `ResampleCrop`."""

    array_form = ResampleCrop


class PolarRemapd(_Keyed):
    """Dictionary form of `PolarRemap`."""

    array_form = PolarRemap


class InversePolarRemapd(_Keyed):
    """Dictionary form of `InversePolarRemap`."""

    array_form = InversePolarRemap
