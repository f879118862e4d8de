"""The output folder. A case appears whole or not at all, and nothing that a user changed is overwritten."""

import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from lvbundle.errors import InputError

MANIFEST = ".lvbundle.json"
"""In each case's folder: where its study lay, and a hash of each file as it was written."""
SUMMARY = "summary.csv"

logger = logging.getLogger(__name__)


class OutputFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written ({error.strerror}); mend that or choose another folder."
            ) from error

    def prepare(self) -> None:
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()

    @contextmanager
    def new_case(self, name: str, identity: str) -> Iterator[Path]:
        """A folder to fill, which takes the case's place once that has gone well."""
        target = self.path / name
        if target.exists() and not (target / MANIFEST).exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{target} exists and is not an earlier result; choose another output folder.")
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=self.path) as scratch:
            folder = Path(scratch, "new")
            folder.mkdir()
            yield folder
            (folder / MANIFEST).write_text(_manifest(folder, identity))
            if (target / MANIFEST).exists() and (target / MANIFEST).read_text() != _manifest(target, identity):
                _keep(target, "it was edited, or is from another study")
            elif target.exists():
                target.rename(Path(scratch, "old"))
            folder.rename(target)

    def withdraw(self, name: str, why: str) -> None:
        """Move an earlier result out of the way, lest it pass for a current one."""
        if (self.path / name / MANIFEST).exists():
            with self._writing():
                _keep(self.path / name, why)

    def identity_of(self, name: str) -> str | None:
        """Of the study whose result has this name."""
        try:
            return json.loads((self.path / name / MANIFEST).read_bytes())["study"]
        except (OSError, ValueError, KeyError):
            return None

    def write_summary(self, text: str) -> None:
        target, record = self.path / SUMMARY, self.path / ".summary.sha256"
        unfinished = self.path / f".unfinished-{os.getpid()}.csv"
        with self._writing():
            # The mark makes spreadsheets read accents rightly.
            unfinished.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")
            if target.exists() and not (record.exists() and record.read_text() == _hash(target)):
                _keep(target, "it was edited")
            record.write_text(_hash(unfinished))
            unfinished.replace(target)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(folder: Path, identity: str) -> str:
    paths = sorted(path for path in folder.iterdir() if path.name not in (MANIFEST, ".DS_Store"))
    return json.dumps({"study": identity, "files": {path.name: path.is_file() and _hash(path) for path in paths}})


def _keep(path: Path, why: str) -> None:
    stem, suffix = (path.stem, path.suffix) if path.is_file() else (path.name, "")
    free = next(kept for number in count(1) if not (kept := path.with_name(f"{stem}.kept-{number}{suffix}")).exists())
    path.rename(free)
    logger.warning("The earlier %s is kept as %s: %s.", path.name, free.name, why)
