"""A DICOM file up to its pixels, and all that is needed to decode those without parsing it again."""

import io
import zlib
from typing import Any, BinaryIO, NamedTuple

from pydicom import uid
from pydicom.filereader import data_element_generator, read_dataset, read_preamble

from lvbundle.io.dicom.stream import header_stream
from lvbundle.io.dicom.tags import HEADER_TAGS, Converter, Layer, Tags

_PIXEL_KEYWORDS = {0x7FE00008: "FloatPixelData", 0x7FE00009: "DoubleFloatPixelData", 0x7FE00010: "PixelData"}
_IMPLICIT_LEAD_BYTES, _EXPLICIT_LEAD_BYTES = 8, 12
_MR_IMAGES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
_DECODER_OPTIONS = {
    "Rows": "rows",
    "Columns": "columns",
    "NumberOfFrames": "number_of_frames",
    "SamplesPerPixel": "samples_per_pixel",
    "PhotometricInterpretation": "photometric_interpretation",
    "BitsAllocated": "bits_allocated",
    "BitsStored": "bits_stored",
    "PixelRepresentation": "pixel_representation",
}


class Encoding(NamedTuple):
    """How a file's pixels are stored."""

    syntax: str
    lead: bytes
    """The tag, VR and length that stand before them."""
    options: tuple[tuple[str, Any], ...]
    """For pydicom's decoders."""


class Header(NamedTuple):
    attributes: Layer
    encoding: Encoding
    end: int
    """Where the pixels' tag lies in the file, unless that is deflated."""


def read_header(stream: BinaryIO, converter: Converter) -> Header:
    """Raises EOFError for an MR image that ends before its pixels."""
    # dcmread would spend longer on the objects that it wraps a file in than on the file.
    read_preamble(stream, force=True)
    meta = converter.layer(data_element_generator(stream, False, True, _at_data_set))
    syntax = Tags(meta).text("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        stream = header_stream(io.BytesIO(zlib.decompress(stream.read(), -zlib.MAX_WBITS)))
    pixels: dict[str, Any] = {}

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if tag in _PIXEL_KEYWORDS:
            pixels.update(pixel_keyword=_PIXEL_KEYWORDS[int(tag)], pixel_vr=vr)
            return True
        return False

    # pydicom sees for itself whether VRs are explicit.
    implicit, little_endian = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    dataset = read_dataset(stream, implicit, little_endian, stop_when=at_pixels, specific_tags=HEADER_TAGS)
    attributes, end = converter.layer_of(dataset), stream.tell()
    if not pixels:
        kind = Tags(meta, attributes).text("MediaStorageSOPClassUID", "SOPClassUID")
        if any(image.startswith(kind) for image in _MR_IMAGES):  # The UID itself may be cut short.
            raise EOFError
    lead_bytes = _IMPLICIT_LEAD_BYTES if dataset.original_encoding[0] else _EXPLICIT_LEAD_BYTES
    lead = stream.read(lead_bytes) if pixels else b""
    options = tuple((_decoder_options(attributes) | pixels).items())
    return Header(attributes, Encoding(syntax, lead, options), end)


def _at_data_set(tag: int, vr: str | None, length: int) -> bool:
    """Past the file meta information, and the commands that some servers leave after it."""
    return tag >> 16 not in (0, 2)


def _decoder_options(attributes: Layer) -> dict[str, Any]:
    options: dict[str, Any] = {"number_of_frames": 1}
    for keyword, option in _DECODER_OPTIONS.items():
        if keyword in attributes:
            values = attributes[keyword].values
            options[option] = values[0] if len(values) == 1 else values
    tags = Tags(attributes)
    if table := tags.values("ExtendedOffsetTable"):
        options["extended_offsets"] = table + tags.values("ExtendedOffsetTableLengths")
    return options
