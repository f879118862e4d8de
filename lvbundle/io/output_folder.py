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

    def prepare(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written ({error.strerror}); choose another output folder."
            ) from error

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

    def withdraw(self, name: str) -> None:
        """Move an earlier result out of the way, lest it pass for that of a study which now fails."""
        if (self.path / name / MANIFEST).exists():
            _keep(self.path / name, "the study of that name now fails")

    def write_summary(self, text: str) -> None:
        target, record = self.path / SUMMARY, self.path / ".summary.sha256"
        unfinished = self.path / f".unfinished-{os.getpid()}.csv"
        # The mark makes spreadsheets read accents rightly.
        unfinished.write_text(text, encoding="utf-8-sig" if not text.isascii() else "utf-8", newline="")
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
