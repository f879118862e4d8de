"""The pixels of DICOM cines."""

import zipfile
import zlib
from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from pydicom import config, dcmread, uid
from pydicom.pixels import get_decoder, iter_pixels

from lvbundle.errors import InputError
from lvbundle.io.dicom.cines import CineImages, group_by
from lvbundle.io.dicom.images import Image
from lvbundle.io.dicom.parsing import Encoding
from lvbundle.io.dicom.stream import BLOCK_BYTES, pixel_stream, quiet_pydicom
from lvbundle.io.files import Opener, opened
from lvbundle.io.transposing import copy_transposed
from lvbundle.study import SourceImage

ZIP_THREADS = 2
"""One inflates while the other runs Python. The codecs hold the GIL, so more would not help, nor two for a folder."""
_READABLE_SYNTAXES = {
    *(*uid.UncompressedTransferSyntaxes, *uid.RLETransferSyntaxes, *uid.JPEGTransferSyntaxes),
    *(*uid.JPEGLSTransferSyntaxes, uid.JPEG2000Lossless, uid.JPEG2000),
    *(uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
}


def read_pixels(cines: Sequence[CineImages], container: Path) -> tuple[dict[CineImages, np.ndarray], set[Image]]:
    """Each cine's rescaled values, float32 [image, x, y], and the images that are whole. The rest hold anything."""
    for encoding in dict.fromkeys(image.encoding for cine in cines for image in cine.images):
        _require_codec(encoding)
    pixels = {cine: np.empty((len(cine.images), *cine.plane.shape), np.float32) for cine in cines}
    frames = {image: frame for cine in cines for image, frame in zip(cine.images, pixels[cine], strict=True)}
    files = list(group_by(frames, lambda image: image.file))
    threads = 1 if container.is_dir() else ZIP_THREADS

    def read(first: int) -> list[Image]:
        with opened(container) as open_file, quiet_pydicom():
            return [image for in_file in files[first::threads] for image in _read_file(in_file, open_file, frames)]

    with ThreadPoolExecutor(threads) as pool:
        return pixels, set(chain.from_iterable(pool.map(read, range(threads))))


def _read_file(images: list[Image], open_file: Opener, frames: dict[Image, np.ndarray]) -> list[Image]:
    """Fills the frames of one file's images, in one pass, and returns those that are whole."""
    whole = []
    try:
        with open_file(images[0].file) as file:
            for image, values in _decode(file, images):
                frame = frames[image]
                copy_transposed(values, frame)
                if image.rescale != (1, 0):
                    frame *= image.rescale[0]
                    frame += image.rescale[1]
                whole.append(image)
            while file.read(2**16):  # A zip compares its checksum at the end.
                pass
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
        return []
    return whole


def _decode(file: IO[bytes], images: list[Image]) -> Iterator[tuple[Image, np.ndarray]]:
    """The stored values [row, column], up to the first frame that is damaged or cut short."""
    wanted = {image.frame: image for image in images}
    try:
        for index, values in zip(range(max(wanted) + 1), _frames(pixel_stream(file), images[0]), strict=False):
            if (image := wanted.get(index)) and image.plane:
                yield image, values.reshape(image.plane.shape[::-1])
    except (MemoryError, zipfile.BadZipFile, zlib.error):
        raise
    except Exception:  # Damage raises anything. A cine that loses a frame is flagged.
        return


def _frames(stream: BinaryIO, image: Image) -> Iterator[np.ndarray]:
    syntax, lead, options = image.encoding
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        yield from iter_pixels(dcmread(stream))
        return
    for start in range(0, image.header_end, BLOCK_BYTES):  # After a seek, a zip may not compare its checksum.
        stream.read(min(BLOCK_BYTES, image.header_end - start))
    if stream.read(len(lead)) == lead:  # Or the file has changed since its header was read.
        yield from (values for values, _ in get_decoder(syntax).iter_array(stream, **dict(options)))


def _require_codec(encoding: Encoding) -> None:
    syntax = uid.UID(encoding.syntax, config.IGNORE)
    bits = dict(encoding.options).get("bits_stored")
    # The only decoder of lossy 12-bit JPEG is under the GPL.
    if syntax not in _READABLE_SYNTAXES or (syntax == uid.JPEGExtended12Bit and bits in range(9, 65)):
        name = syntax.name if syntax.keyword else "a private transfer syntax"
        raise InputError(f"The images are compressed as {name}, which cannot be read; export them uncompressed.")


def take_frames(
    cine: CineImages, pixels: np.ndarray, readable: Container[Image], phases: int
) -> tuple[np.ndarray, tuple[SourceImage | None, ...]]:
    """float32 [phase, x, y], brighter for more signal, and each frame's source. It uses up the cine's `pixels`.

    A cine that has another number of phases, or lacks some, is interpolated in time.
    """
    whole = {slot: image for slot, image in zip(cine.slots, cine.images, strict=True) if image in readable}
    images = list(whole.values())
    frames = pixels if len(images) == len(pixels) else pixels[[image in readable for image in cine.images]]
    if inverted := [frame for frame, image in zip(frames, images, strict=True) if image.inverted]:
        # No attribute says which value was no signal, so the cine's highest, which is its darkest, is taken for it.
        darkest = max(frame.max() for frame in inverted)
        for frame in inverted:
            np.subtract(darkest, frame, out=frame)

    slots = list(whole)
    if cine.closed:
        slots = [slots[-1] - cine.phases, *slots, slots[0] + cine.phases]
    places = np.interp(np.arange(phases) * cine.phases / phases, slots, np.arange(len(slots)) - cine.closed)
    before, weights = np.floor(places).astype(int) % len(images), (places % 1).astype(np.float32)
    steps = (divmod(phase * cine.phases, phases) for phase in range(phases))
    exact = (None if rest else whole.get(slot) for slot, rest in steps)
    sources = tuple(SourceImage(image.file, image.frame + 1, image.instance_uid) if image else None for image in exact)
    if len(images) == cine.phases == phases:
        return frames, sources
    weights = weights[:, None, None]
    return (1 - weights) * frames[before] + weights * frames[(before + 1) % len(images)], sources
