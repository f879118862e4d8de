"""Files in a container, which is a folder or a zip. A zip is read in place: nothing is unpacked to disk."""

import os
import sys
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

from lvbundle.errors import InputError
from lvbundle.io.limits import MAX_FILES, MAX_INFLATED_BYTES, MAX_UNPACKED_BYTES

Opener = Callable[[str], IO[bytes]]
KEPT_OPEN_FILES = 5_000
"""A zip with more holds many studies, and its index is not parsed anew for each."""
_THREADS_MAY_SHARE = not ((3, 12) <= sys.version_info < (3, 12, 9) or (3, 13) <= sys.version_info < (3, 13, 2))
"""In these Pythons, members of one zip that are read at once disturb each other's position."""
_STREAMED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""zipfile unpacks the other methods without a bound on memory."""


def is_clutter(name: str) -> bool:
    """Hidden files, and what macOS adds to archives."""
    return any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)


@contextmanager
def opened(container: Path) -> Iterator[Opener]:
    """Opens files by their names within the container, which have forward slashes."""
    if container.is_dir():
        yield lambda name: (container / name).open("rb")
    else:
        with _archive(container) as archive:
            yield archive.open


def names_in_zip(path: Path) -> list[str]:
    with _archive(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path.name} is over the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GiB "
            "unpacked; zip each study on its own."
        )
    if any(member.compress_type not in _STREAMED and member.file_size > MAX_INFLATED_BYTES for member in members):
        raise InputError(
            f"{path.name} holds a file over the limit of {MAX_INFLATED_BYTES >> 20} MiB for its kind of "
            "compression; unpack it and give the folder."
        )
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{path.name} is protected by a password; unpack it and give the folder.")
    # A zip that was added to may list a name twice, and only the later file can be opened.
    return sorted({member.filename for member in members if not is_clutter(member.filename)})


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        status = path.stat()
        owner = (os.getpid(), _THREADS_MAY_SHARE or threading.get_ident())
        archive = _latest_zip(path, (status.st_mtime_ns, status.st_size, *owner))
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} is not a readable zip; copy or export it again.") from error
    try:
        yield archive
    finally:
        if not KEPT_OPEN_FILES < len(archive.filelist) <= MAX_FILES:
            _latest_zip.cache_clear()  # It closes with its last reference.


@lru_cache(maxsize=1)
def _latest_zip(path: Path, version: tuple[int, ...]) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)
