"""Files in a folder or a zip, behind one interface."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from lvbundle.errors import InputError
from lvbundle.io.limits import MAX_FILES, MAX_UNPACKED_BYTES

Opener = Callable[[str], IO[bytes]]


def is_clutter(name: str) -> bool:
    """Hidden files, and what macOS adds to archives."""
    return any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)


@dataclass(frozen=True)
class Folder:
    path: Path
    names: tuple[str, ...]
    """Relative to `path`, with forward slashes."""

    @contextmanager
    def opened(self) -> Iterator[Opener]:
        yield lambda name: (self.path / name).open("rb")


@dataclass(frozen=True)
class Archive:
    """A zip, read in place. Nothing is unpacked to disk."""

    path: Path

    def _zip(self) -> zipfile.ZipFile:
        try:
            return zipfile.ZipFile(self.path)
        except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{self.path.name} is not a readable zip; copy or export it again.") from error

    @property
    def names(self) -> tuple[str, ...]:
        with self._zip() as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
        if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{self.path.name} is over the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GiB "
                "unpacked; zip each study on its own."
            )
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"{self.path.name} is protected by a password; unpack it and give the folder.")
        return tuple(sorted(member.filename for member in members if not is_clutter(member.filename)))

    @contextmanager
    def opened(self) -> Iterator[Opener]:
        with self._zip() as archive:
            yield archive.open


Container = Folder | Archive
