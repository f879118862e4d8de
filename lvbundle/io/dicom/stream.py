"""What stands between pydicom and a file, so that no file costs more than its limits allow."""

import logging
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, cast

from lvbundle.errors import InputError
from lvbundle.io.limits import MAX_HEADER_BYTES, MAX_INFLATED_BYTES

BLOCK_BYTES = 2**13
LOOK_BACK_BYTES = 256
_NO_TAG = bytes(8)


class _Stream:
    """Seeks only when it is read, and keeps the last bytes: to step back, a zip's member is unpacked afresh."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.held, self.start, self.position = file, b"", 0, 0

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = self.position + offset if whence else offset
        return self.position

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self._deflated()
        offset = self.position - self.start
        if not 0 <= offset <= len(self.held):
            self.file.seek(self.position)
            self.held, self.start, offset = b"", self.position, 0
        if offset + size > len(self.held):
            dropped = max(offset - LOOK_BACK_BYTES, 0)
            self.held = self.held[dropped:] + self.file.read(max(size, BLOCK_BYTES))
            self.start, offset = self.start + dropped, offset - dropped
        data = self.held[offset : offset + size]
        self.position += len(data)
        return data

    def _deflated(self) -> bytes:
        """pydicom asks for all the rest only to inflate it in one piece."""
        inflater, blocks, size = zlib.decompressobj(-zlib.MAX_WBITS), [], 0
        while not inflater.eof and (block := _Stream.read(self, BLOCK_BYTES)):
            blocks.append(block)
            size += len(inflater.decompress(block))
            if size > MAX_INFLATED_BYTES:
                raise InputError(f"deflated, and over the limit of {MAX_INFLATED_BYTES >> 20} MiB")
        return b"".join(blocks)


class _Header(_Stream):
    spent, last = 0, b""

    def read(self, size: int = -1) -> bytes:
        self.spent += size
        if self.spent > MAX_HEADER_BYTES:
            raise InputError(f"damaged, or with a header over the limit of {MAX_HEADER_BYTES >> 20} MiB")
        offset = self.position - self.start
        if 0 <= offset <= offset + size <= len(self.held):  # Spares a call for nearly every element.
            data = self.held[offset : offset + size]
            self.position += size
        else:
            data = super().read(size)
        if data == _NO_TAG == self.last:
            raise EOFError  # An interrupted copy, filled with zeros.
        self.last = data
        return data


class _Pixels(_Stream):
    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        if 0 < len(data) < size:
            raise EOFError  # A codec would make up the rest of the frame.
        return data


def header_stream(file: IO[bytes]) -> BinaryIO:
    """Past a limit it raises an InputError, whose text describes the file."""
    return cast(BinaryIO, _Header(file))


def pixel_stream(file: IO[bytes]) -> BinaryIO:
    return cast(BinaryIO, _Pixels(file))


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """pydicom warns of every malformed date and UID, and quotes the values, which may identify a patient.

    This silences the calling thread alone. Warning filters cannot: all threads share them, and any thread that leaves
    `catch_warnings` puts back the ones that it found.
    """
    with _lock:
        if not _quiet_threads:
            warnings.warn = _warn_unless_quiet
        _quiet_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _quiet_threads.remove(threading.get_ident())
            if not _quiet_threads:
                warnings.warn = _warn


def _warn_unless_quiet(message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **kwargs: Any) -> None:
    if threading.get_ident() not in _quiet_threads:
        _warn(message, category, max(stacklevel, 1) + 1, *args, **kwargs)


_lock, _warn = threading.Lock(), warnings.warn
_quiet_threads: list[int] = []
logging.getLogger("pydicom").addFilter(lambda _: threading.get_ident() not in _quiet_threads)
