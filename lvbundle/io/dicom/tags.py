"""The attributes of each frame of a DICOM file, classic or enhanced."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pydicom.charset import default_encoding
from pydicom.datadict import keyword_dict
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag

_KEYWORDS = [
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "PatientAge", "PatientSize", "PatientWeight"),
    *("StudyDate", "StudyTime", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber", "SeriesDescription"),
    *("MediaStorageSOPClassUID", "TransferSyntaxUID"),
    *("SOPClassUID", "SOPInstanceUID", "InstanceNumber", "ConcatenationFrameOffsetNumber", "Modality"),
    *("AcquisitionTime", "AcquisitionDateTime", "FrameAcquisitionDateTime"),
    *("ImageType", "FrameType", "ComplexImageComponent", "AcquisitionContrast", "Tagging", "InversionRecovery"),
    *("ScanningSequence", "SequenceName", "PulseSequenceName", "FlipAngle"),
    *("Rows", "Columns", "SamplesPerPixel", "BitsStored", "NumberOfFrames", "PhotometricInterpretation"),
    *("BitsAllocated", "PixelRepresentation", "ExtendedOffsetTable", "ExtendedOffsetTableLengths"),
    *("RescaleSlope", "RescaleIntercept"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"),
    *("TriggerTime", "NominalCardiacTriggerDelayTime", "NominalPercentageOfCardiacPhase", "DimensionIndexValues"),
    *("TemporalPositionIndex", "TemporalPositionIdentifier", "CardiacNumberOfImages"),
    *("NominalInterval", "RRIntervalTimeNominal", "HeartRate"),
]
_SHARED, _PER_FRAME = "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"
_FUNCTIONAL_GROUPS = [
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("CardiacSynchronizationSequence", "PixelValueTransformationSequence", "MRImageFrameTypeSequence"),
    *("MRTimingAndRelatedParametersSequence", "MRModifierSequence", "MRImagingModifierSequence"),
    # A legacy converted file keeps the rest of its classic attributes in these.
    *("UnassignedPerFrameConvertedAttributesSequence", "UnassignedSharedConvertedAttributesSequence"),
]
_SEQUENCES = {_SHARED, _PER_FRAME, *_FUNCTIONAL_GROUPS}
# Plain integers, as pydicom's tags are slow to compare.
_KEYWORD_OF = {keyword_dict[keyword]: keyword for keyword in (*_KEYWORDS, *_SEQUENCES)}
HEADER_TAGS: list[BaseTag | int] = [tag for tag, keyword in _KEYWORD_OF.items() if keyword not in _FUNCTIONAL_GROUPS]
LARGEST_NUMBER = 1e12
"""No attribute that is read here means anything beyond this."""
REMEMBERED_VALUES = 4096
LONGEST_REMEMBERED_BYTES = 1024


class Attribute(NamedTuple):
    values: tuple[Any, ...] = ()
    """Those of a sequence are layers."""
    text: str = ""
    numbers: tuple[float, ...] = ()


Layer = dict[str, Attribute]
"""A data set's attributes by keyword. Empty or malformed counts as absent."""
_ABSENT = Attribute()


class Tags:
    """Looks in a frame's own functional groups, then the shared ones, then the header."""

    def __init__(self, *layers: Layer) -> None:
        self.layers = layers

    def _find(self, keywords: Sequence[str]) -> Attribute:
        """The first of these in the first place that has any."""
        for layer in self.layers:
            for keyword in keywords:
                if keyword in layer:
                    return layer[keyword]
        return _ABSENT

    def values(self, *keywords: str) -> tuple[Any, ...]:
        return self._find(keywords).values

    def text(self, *keywords: str) -> str:
        return self._find(keywords).text

    def numbers(self, *keywords: str) -> tuple[float, ...]:
        return self._find(keywords).numbers

    def number(self, *keywords: str, within: tuple[float, float] = (-math.inf, math.inf)) -> float | None:
        numbers = self._find(keywords).numbers
        return numbers[0] if len(numbers) == 1 and within[0] <= numbers[0] <= within[1] else None


def frames_of(header: Layer) -> Iterator[Tags]:
    if "SOPClassUID" in header or "Rows" in header:
        shared = [item for groups in header.get(_SHARED, _ABSENT).values for item in _items(groups)]
        frames: Sequence[Layer] = header.get(_PER_FRAME, _ABSENT).values or [{}]
        for own in frames:
            yield Tags(*_items(own), *shared, header)


def _items(groups: Layer) -> list[Layer]:
    return [item for keyword in _FUNCTIONAL_GROUPS if keyword in groups for item in groups[keyword].values[:1]]


class Converter:
    """From pydicom's elements to layers. The files of a search repeat most values, and each is converted once."""

    def __init__(self) -> None:
        self._remembered = lru_cache(REMEMBERED_VALUES)(self._from_bytes)

    def layer(self, elements: Iterable[RawDataElement | DataElement], encodings: Sequence[str] = ()) -> Layer:
        layer, encodings = {}, tuple(encodings)
        for element in elements:
            if keyword := _KEYWORD_OF.get(int(element.tag)):
                if isinstance(element, RawDataElement):
                    value = element.value or b""
                    convert = self._remembered if len(value) <= LONGEST_REMEMBERED_BYTES else self._from_bytes
                    attribute = convert(
                        keyword, element.VR, value, element.is_implicit_VR, element.is_little_endian, encodings
                    )
                else:
                    attribute = self._attribute(keyword, element.value)
                if attribute is not _ABSENT:
                    layer[keyword] = attribute
        return layer

    def layer_of(self, dataset: Dataset) -> Layer:
        encodings = dataset.original_character_set
        return self.layer(dataset.values(), [encodings] if isinstance(encodings, str) else encodings)

    def _from_bytes(
        self, keyword: str, vr: str | None, value: bytes, implicit: bool, little_endian: bool, encodings: Sequence[str]
    ) -> Attribute:
        raw = RawDataElement(BaseTag(keyword_dict[keyword]), vr, len(value), value, 0, implicit, little_endian)
        try:
            element = convert_raw_data_element(raw, encoding=list(encodings) or default_encoding)
        except Exception:  # pydicom raises anything.
            if keyword in _SEQUENCES:
                raise
            return _ABSENT
        return self._attribute(keyword, element.value)

    def _attribute(self, keyword: str, value: Any) -> Attribute:
        if value is None or value == "":
            return _ABSENT
        if keyword in _SEQUENCES:
            return Attribute(tuple(map(self.layer_of, value)))
        values = tuple(value) if isinstance(value, MultiValue | list) else (value,)
        return Attribute(values, "\\".join(map(str, values)), _numbers(values))


def _numbers(values: Iterable[Any]) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, values))
    except (TypeError, ValueError):
        return ()
    return numbers if all(abs(number) < LARGEST_NUMBER for number in numbers) else ()
