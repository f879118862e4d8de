"""What each DICOM image says of itself."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

import numpy as np

from lvbundle.errors import InputError
from lvbundle.io.dicom.parsing import Encoding, Header, read_header
from lvbundle.io.dicom.stream import header_stream, quiet_pydicom
from lvbundle.io.dicom.tags import Converter, Tags, frames_of
from lvbundle.io.files import Opener
from lvbundle.io.limits import CYCLE_MS
from lvbundle.study import Plane

T = TypeVar("T")
_OTHER_KINDS = {
    "It holds phase or flow images.": {
        *("P", "PHASE", "PHASE MAP", "PHASE SUBTRACT", "R", "REAL", "I", "IMAGINARY"),
        *("VELOCITY", "VELOCITY MAP", "FLOW_ENCODED"),
    },
    "It holds tagged, perfusion, diffusion or mapping images.": {
        *("TAGGING", "PERFUSION", "DIFFUSION", "DIFFUSION MAP", "T1 MAP", "T2 MAP", "T1_MAP", "T2_MAP", "T2_STAR_MAP")
    },
}
_KIND_TAGS = ("ImageType", "FrameType", "ComplexImageComponent", "AcquisitionContrast")
SPOILED_BELOW_DEGREES = 25
"""Flow and tagging use small flip angles, and bSSFP cines large ones."""


class Visit(NamedTuple):
    """As the header has them. They keep studies apart where UIDs cannot."""

    date: str
    time: str
    birth_date: str
    sex: str
    age: str
    height: float | None
    weight: float | None


@dataclass(frozen=True, eq=False, slots=True)
class Image:
    """A classic image, or one frame of an enhanced one."""

    file: str
    frame: int
    """Within its file, from 0."""
    patient: tuple[str, str]
    """The id and the name."""
    visit: Visit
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
    place: tuple[float, ...]
    """Equal for the images of one plane, but for those that rounding splits."""
    unusable: str | None
    """Why it cannot be part of a cine."""
    thickness_mm: float | None
    time_ms: float | None
    ordinals: tuple[tuple[float, ...], ...]
    """What else may put phases in order, the surest first. Each is empty where the header lacks it."""
    cycle_ms: float | None
    heart_rate_bpm: float | None
    declared_phases: float | None
    encoding: Encoding
    header_end: int
    rescale: tuple[float, float]
    inverted: bool


def read_images(names: Iterable[str], open_file: Opener) -> tuple[list[Image], dict[str, str]]:
    """The images in these files, from their headers alone, and what is wrong with each file that should have had some.

    Files that are not DICOM are passed over.
    """
    images: list[Image] = []
    unread: dict[str, str] = {}
    converter = Converter()
    with quiet_pydicom():
        for name in names:
            start = None
            try:
                with open_file(name) as file:
                    stream = header_stream(file)
                    start = stream.read(132)
                    # Without a preamble, a data set starts with group 2 or 8.
                    if start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00"):
                        stream.seek(0)
                        header = read_header(stream, converter)
                        frames = enumerate(frames_of(header.attributes))
                        images += [_image(tags, name, frame, header) for frame, tags in frames]
            except Exception as error:  # Damage raises anything.
                if start is None:
                    unread[name] = "unreadable"
                elif start[128:] == b"DICM" or b"1.2.840.10008" in start:
                    unread[name] = str(error) if isinstance(error, InputError) else "damaged or cut short"
    return images, unread


def _image(tags: Tags, name: str, frame: int, header: Header) -> Image:
    size = (int(tags.number("Columns") or 0), int(tags.number("Rows") or 0))
    plane = _plane(*map(tags.numbers, ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")), size)
    series_number, time_ms = tags.number("SeriesNumber"), tags.number("TriggerTime", "NominalCardiacTriggerDelayTime")
    # The files of a concatenation share their instance number.
    position = (tags.number("InstanceNumber") or 0, (tags.number("ConcatenationFrameOffsetNumber") or 0) + frame)
    visit = [
        *map(tags.text, ("StudyDate", "StudyTime", "PatientBirthDate", "PatientSex", "PatientAge")),
        *map(tags.number, ("PatientSize", "PatientWeight")),
    ]
    return Image(
        file=name,
        frame=frame,
        patient=_shared((tags.text("PatientID"), tags.text("PatientName"))),
        visit=_shared(Visit._make(visit)),
        study_uid=tags.text("StudyInstanceUID"),
        series_uid=tags.text("SeriesInstanceUID"),
        series_number=None if series_number is None else int(series_number),
        description=tags.text("SeriesDescription"),
        instance_uid=tags.text("SOPInstanceUID"),
        acquired=(series_number or 0, _clock(tags), *position),
        protocol=(
            re.match(r"[a-z]*", tags.text("SequenceName", "PulseSequenceName").lower().lstrip("*_"))[0],  # type: ignore[index]
            (tags.number("FlipAngle") or 90) < SPOILED_BELOW_DEGREES,
        ),
        plane=plane,
        place=() if plane is None else _place(plane),
        unusable=_unusable(tags, plane),
        thickness_mm=tags.number("SliceThickness"),
        time_ms=None if time_ms is None else round(time_ms, 3),
        ordinals=(
            tags.numbers("NominalPercentageOfCardiacPhase"),
            tags.numbers("TemporalPositionIndex", "TemporalPositionIdentifier"),
            tags.numbers("DimensionIndexValues"),
        ),
        cycle_ms=tags.number("NominalInterval", "RRIntervalTimeNominal", within=CYCLE_MS),
        heart_rate_bpm=tags.number("HeartRate", within=(60_000 / CYCLE_MS[1], 60_000 / CYCLE_MS[0])),
        declared_phases=tags.number("CardiacNumberOfImages"),
        encoding=_shared(header.encoding),
        header_end=header.end,
        rescale=(tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0),
        inverted=tags.text("PhotometricInterpretation") == "MONOCHROME1",
    )


def _shared(value: T) -> T:
    """One object for equal values, which keeps many headers small, packed or not."""
    return cast("T", _first_seen(value))


_first_seen = lru_cache(maxsize=1024, typed=True)(lambda value: value)


def _clock(tags: Tags) -> float:
    """HHMMSS.F. Enhanced files give it only with the date."""
    dated = re.match(r"\d{8}(\d{6}(\.\d+)?)", tags.text("FrameAcquisitionDateTime", "AcquisitionDateTime"))
    return tags.number("AcquisitionTime") or (float(dated[1]) if dated else 0)


@lru_cache(maxsize=256)  # A cine's images share one.
def _plane(
    position: tuple[float, ...], orientation: tuple[float, ...], spacing: tuple[float, ...], size: tuple[int, int]
) -> Plane | None:
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2) or min(*spacing, *size) <= 0:
        return None
    # Adding 0 turns -0 into 0, as the cache does not tell them apart.
    origin_mm, axes = np.array(position) + 0, np.reshape(orientation, (2, 3)) + 0
    if np.abs(axes @ axes.T - np.eye(2)).max() > 0.02:
        return None
    # PixelSpacing gives the distance between rows first, which is along y.
    return Plane(origin_mm, axes / np.linalg.norm(axes, axis=1, keepdims=True), (spacing[1], spacing[0]), size)


@lru_cache(maxsize=256)
def _place(plane: Plane) -> tuple[float, ...]:
    return (*plane.origin_mm.round(1).tolist(), *plane.axes.round(3).ravel().tolist(), *plane.shape)


def _unusable(tags: Tags, plane: Plane | None) -> str | None:
    if tags.text("Modality") not in ("MR", "") or not tags.number("Rows") or tags.number("SamplesPerPixel") == 3:
        return "It holds no greyscale MR images."
    if plane is None:
        return "Its pixel spacing, position or orientation is missing or invalid."
    if (tags.number("NumberOfFrames") or 1) > 1 and len(tags.layers) == 1:
        return "Its frames have no positions or times of their own."
    kinds = {str(kind) for keyword in _KIND_TAGS for kind in tags.values(keyword)}
    if tags.text("Tagging") in ("GRID", "LINE"):
        kinds.add("TAGGING")
    if reason := next((reason for reason, terms in _OTHER_KINDS.items() if kinds & terms), None):
        return reason
    if "IR" in tags.values("ScanningSequence") or tags.text("InversionRecovery") == "YES":
        return "It is an inversion-recovery sequence, such as LGE or mapping."
    return None
