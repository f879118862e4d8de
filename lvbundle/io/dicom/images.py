"""What each DICOM image says of itself. No other module reads tags or pixels."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import pixel_array

from lvbundle.errors import InputError
from lvbundle.io.files import Opener
from lvbundle.study import Plane

_VISIT_TAGS = ("StudyDate", "StudyTime", "PatientBirthDate", "PatientSex")
_TAGS = [
    *_VISIT_TAGS,
    *("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber"),
    *("SeriesDescription", "SOPClassUID", "SOPInstanceUID", "InstanceNumber", "AcquisitionTime", "Modality"),
    *("ImageType", "ScanningSequence", "SequenceName", "FlipAngle", "Rows", "Columns", "SamplesPerPixel"),
    *("NumberOfFrames", "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "TriggerTime"),
    *("NominalCardiacTriggerDelayTime", "TemporalPositionIdentifier", "NominalInterval", "RescaleSlope"),
    *("RescaleIntercept", "CardiacNumberOfImages", "PhotometricInterpretation", "PulseSequenceName", "SliceThickness"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
]
_FUNCTIONAL_GROUPS = [
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("CardiacSynchronizationSequence", "PixelValueTransformationSequence", "MRImageFrameTypeSequence"),
    *("MRTimingAndRelatedParametersSequence", "MRModifierSequence"),
]
_READABLE_SYNTAXES = {
    *(*uid.UncompressedTransferSyntaxes, *uid.RLETransferSyntaxes, *uid.JPEGTransferSyntaxes),
    *(*uid.JPEGLSTransferSyntaxes, uid.JPEG2000Lossless, uid.JPEG2000),
    *(uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
}
_NOT_MAGNITUDE = {"P", "PHASE", "PHASE MAP", "VELOCITY", "VELOCITY MAP", "FLOW_ENCODED", "REAL", "IMAGINARY"}
SPOILED_BELOW_DEGREES = 25
"""Flow and tagging use small flip angles, and bSSFP cines large ones."""


@dataclass(frozen=True, eq=False)
class Image:
    """A classic image, or one frame of an enhanced one."""

    file: str
    frame: int
    subject: tuple[str, ...]
    """Keeps patients apart. It is never written."""
    visit: tuple[str, ...]
    """Keeps studies apart where their UIDs cannot. It is never written."""
    study_uid: str
    series_uid: str
    series_number: int | None
    description: str
    instance_uid: str
    acquired: tuple[float, ...]
    """Sorts images by when they were taken."""
    protocol: tuple[str, bool]
    """Differs between kinds of sequence, but not between the slices of one stack."""
    plane: Plane | None
    unusable: str | None
    """Why it cannot be part of a cine."""
    thickness_mm: float | None
    time_ms: float | None
    temporal_index: float | None
    cycle_ms: float | None
    declared_phases: float | None
    rescale: tuple[float, float]

    @cached_property
    def place(self) -> tuple[float, ...]:
        """Equal for the images of one plane, but for those that rounding splits."""
        if self.plane is None:
            return ()
        return (*self.plane.origin_mm.round(1).tolist(), *self.plane.axes.round(3).ravel().tolist(), *self.plane.shape)


def read_images(names: Iterable[str], open_file: Opener) -> list[Image]:
    """The images in these files, from their headers alone. Files that are not DICOM are passed over."""
    images: list[Image] = []
    with _quiet_pydicom():
        for name in names:
            try:
                with open_file(name) as file:
                    start = file.read(132)
                    # Without a preamble, a data set starts with group 2 or 8.
                    if start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00"):
                        file.seek(0)
                        header = pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=_TAGS)
                        images += list(_describe(header, name))
            except Exception:  # Damage raises anything. A cine that loses a frame this way is flagged.
                continue
    return images


def read_pixels(images: Sequence[Image], open_file: Opener) -> dict[Image, np.ndarray]:
    """float32 [x, y], brighter for more signal, of each image that is whole. A file is parsed once."""
    by_file: dict[str, list[Image]] = {}
    for image in images:
        by_file.setdefault(image.file, []).append(image)
    pixels: dict[Image, np.ndarray] = {}
    with _quiet_pydicom():
        for name, frames in by_file.items():
            try:
                with open_file(name) as file:
                    dataset = pydicom.dcmread(file, force=True)
                if "TransferSyntaxUID" not in dataset.file_meta:
                    syntax = uid.ImplicitVRLittleEndian if dataset.original_encoding[0] else uid.ExplicitVRLittleEndian
                    dataset.file_meta.TransferSyntaxUID = syntax
                _require_codec(dataset)
                for image in frames:
                    values = pixel_array(dataset, index=image.frame).T.astype(np.float32, order="C")
                    values = values * image.rescale[0] + image.rescale[1]
                    pixels[image] = -values if dataset.PhotometricInterpretation == "MONOCHROME1" else values
            except (InputError, MemoryError):
                raise
            except Exception:  # As above.
                continue
    return pixels


def _require_codec(dataset: Dataset) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    lossy_12_bit = syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8  # Its only decoder is under the GPL.
    if lossy_12_bit or syntax not in _READABLE_SYNTAXES:
        raise InputError(f"The images are compressed as {syntax.name}, which cannot be read; export them uncompressed.")


@contextmanager
def _quiet_pydicom() -> Iterator[None]:
    """pydicom warns of every malformed date and UID, and quotes the values, which may identify a patient."""
    logger = logging.getLogger("pydicom")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled


def _describe(header: Dataset, name: str) -> Iterator[Image]:
    if "SOPClassUID" not in header and "Rows" not in header:
        return
    shared = header.get("SharedFunctionalGroupsSequence") or []
    for frame, own in enumerate(header.get("PerFrameFunctionalGroupsSequence") or [Dataset()]):
        items = [group[key][0] for group in (own, *shared) for key in _FUNCTIONAL_GROUPS if group.get(key)]
        yield _image(_Tags([*items, header]), name, frame, enhanced=bool(items))


class _Tags:
    """Looks a keyword up in a frame's functional groups, then in the header. Empty and malformed are None."""

    def __init__(self, layers: list[Dataset]) -> None:
        self.layers = layers

    def values(self, keyword: str) -> list[Any]:
        for layer in self.layers:
            value = layer.get(keyword)
            if value is not None and value != "":
                return list(value) if isinstance(value, MultiValue | list) else [value]
        return []

    def text(self, keyword: str) -> str:
        return "\\".join(map(str, self.values(keyword)))

    def numbers(self, keyword: str, count: int) -> np.ndarray | None:
        try:
            numbers = np.array(self.values(keyword), dtype=float)
        except (TypeError, ValueError):
            return None
        return numbers if numbers.shape == (count,) and np.isfinite(numbers).all() else None

    def number(self, *keywords: str) -> float | None:
        found = (self.numbers(keyword, 1) for keyword in keywords)
        return next((float(numbers[0]) for numbers in found if numbers is not None), None)


def _image(tags: _Tags, name: str, frame: int, enhanced: bool) -> Image:
    plane, series_number = _plane(tags), tags.number("SeriesNumber")
    sequence_name = tags.text("SequenceName") or tags.text("PulseSequenceName")
    return Image(
        file=name,
        frame=frame,
        subject=(tags.text("PatientID"), tags.text("PatientName")),
        visit=tuple(map(tags.text, _VISIT_TAGS)),
        study_uid=tags.text("StudyInstanceUID"),
        series_uid=tags.text("SeriesInstanceUID"),
        series_number=None if series_number is None else int(series_number),
        description=tags.text("SeriesDescription"),
        instance_uid=tags.text("SOPInstanceUID"),
        acquired=(series_number or 0, tags.number("AcquisitionTime") or 0, tags.number("InstanceNumber") or 0, frame),
        protocol=(
            re.match(r"[a-z]*", sequence_name.lower().lstrip("*_"))[0],  # type: ignore[index]
            (tags.number("FlipAngle") or 90) < SPOILED_BELOW_DEGREES,
        ),
        plane=plane,
        unusable=_unusable(tags, plane, enhanced),
        thickness_mm=tags.number("SliceThickness"),
        time_ms=tags.number("TriggerTime", "NominalCardiacTriggerDelayTime"),
        temporal_index=tags.number("TemporalPositionIndex", "TemporalPositionIdentifier"),
        cycle_ms=tags.number("NominalInterval", "RRIntervalTimeNominal"),
        declared_phases=tags.number("CardiacNumberOfImages"),
        rescale=(tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0),
    )


def _plane(tags: _Tags) -> Plane | None:
    position, orientation = (tags.numbers("ImagePositionPatient", 3), tags.numbers("ImageOrientationPatient", 6))
    spacing, columns, rows = tags.numbers("PixelSpacing", 2), tags.number("Columns"), tags.number("Rows")
    if position is None or orientation is None or spacing is None or not columns or not rows:
        return None
    axes = orientation.reshape(2, 3)
    if np.abs(axes @ axes.T - np.eye(2)).max() > 0.02 or spacing.min() <= 0:
        return None
    # PixelSpacing gives the distance between rows first, which is along y.
    pixel_mm = (float(spacing[1]), float(spacing[0]))
    return Plane(position, axes / np.linalg.norm(axes, axis=1, keepdims=True), pixel_mm, (int(columns), int(rows)))


def _unusable(tags: _Tags, plane: Plane | None, enhanced: bool) -> str | None:
    if tags.text("Modality") not in ("MR", "") or not tags.number("Rows") or tags.number("SamplesPerPixel") == 3:
        return "It holds no greyscale MR images."
    if plane is None:
        return "Its pixel spacing, position or orientation is missing or invalid."
    if (tags.number("NumberOfFrames") or 1) > 1 and not enhanced:
        return "Its frames have no positions or times of their own."
    if _NOT_MAGNITUDE & {*tags.values("ImageType"), *tags.values("FrameType"), *tags.values("ComplexImageComponent")}:
        return "It holds phase or flow images."
    if "IR" in tags.values("ScanningSequence") or tags.text("InversionRecovery") == "YES":
        return "It is an inversion-recovery sequence, such as LGE or mapping."
    return None
