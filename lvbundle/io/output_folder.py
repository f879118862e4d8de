"""The output folder. A case appears whole or not at all, and nothing that a user changed is overwritten."""

import hashlib
import json
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from lvbundle.errors import InputError

MANIFEST = ".lvbundle.json"
SUMMARY, INDEX = "summary.csv", "index.html"
_LEDGER = ".written.json"
"""The hashes of the files outside the cases' folders, as they were written."""
_UNFINISHED, _WITHDRAWN = ".unfinished-", ".withdrawn"
_BROWSER_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Manifest:
    """In each case's folder."""

    study: str
    """A hash of where its study lay."""
    files: Mapping[str, str]
    """A hash of each file as it was written."""
    fingerprint: str = ""
    """A hash of all that the result was made from."""
    extras: Sequence[str] = ()
    """What was written on request."""
    revised: bool = False
    """By a reader."""
    theirs: str = ""
    """The file that holds their drawing, if any."""

    @classmethod
    def of(cls, folder: Path) -> "Manifest | None":
        try:
            return cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def edited(self, folder: Path) -> set[str]:
        """The files that were changed or added since."""
        return {name for name, digest in _hashes(folder).items() if self.files.get(name) != digest}


class OutputFolder:
    def __init__(self, path: str | Path, permit: Path | None = None) -> None:
        """With a `permit`, a file within it, cases are made beside that, and change only as long as it is there."""
        self.path, self._permit = Path(path), permit

    def _check_permit(self) -> None:
        if self._permit:
            self._permit.stat()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written ({error.strerror}); mend that or choose another folder."
            ) from error

    def prepare(self) -> None:
        """Make sure that the folder can be written, and clear away what killed runs left unfinished."""
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            for name in {path.stem for path in self.path.glob(f"{_UNFINISHED}*")}:
                with suppress(Timeout), self.scratch(name):
                    pass
            with self.scratch():
                pass

    def mark(self) -> None:
        """So that, within an input, it is not taken for a study's empty folder."""
        with self._writing():
            (self.path / _LEDGER).touch()

    @contextmanager
    def scratch(self, name: str | None = None) -> Iterator[Path]:
        """A hidden folder that is gone afterwards. Its lock tells other runs that its owner is alive."""
        self._check_permit()  # The lock would make the permit's folders again, and nobody would remove them.
        folder = (self._permit.parent if self._permit else self.path) / (name or _unfinished_name())
        lock = folder.with_suffix(".lock")
        with FileLock(lock, timeout=0):
            try:
                folder.mkdir(exist_ok=True)
                yield folder
            finally:
                with suppress(OSError):  # Moved first, so that a worker cannot finish a case that is half deleted.
                    folder = folder.rename(folder.with_name(_unfinished_name()))
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):
                    lock.unlink()

    @contextmanager
    def new_case(self, name: str, identity: str, fingerprint: str = "", extras: Sequence[str] = ()) -> Iterator[Path]:
        """A folder to fill, which takes the case's place once that has gone well."""
        target = self.path / name
        if target.exists() and not (target / MANIFEST).exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{target} exists and is not an earlier result; choose another output folder.")
        with self.scratch() as scratch:
            (scratch / "new").mkdir()
            yield scratch / "new"
            self._replace(target, scratch, Manifest(identity, _hashes(scratch / "new"), fingerprint, extras))

    @contextmanager
    def revised_case(self, name: str, theirs: str, extras: Sequence[str] = ()) -> Iterator[Path]:
        """The same, starting from a copy of the case, for a reader's work. The file `theirs` is never lost."""
        target = self.path / name
        with self._writing(), self.scratch() as scratch:
            yield shutil.copytree(target, scratch / "new", symlinks=True)
            earlier = Manifest.of(target) or Manifest("", {})
            self._replace(
                target,
                scratch,
                replace(earlier, files=_hashes(scratch / "new"), extras=extras, revised=True, theirs=theirs),
            )

    def _replace(self, target: Path, scratch: Path, manifest: Manifest) -> None:
        (scratch / "new" / MANIFEST).write_text(json.dumps(asdict(manifest)))
        _flush(scratch / "new")
        self._check_permit()
        if target.exists() and (why := _worth_keeping(target, manifest)):
            _keep(target, why)
        elif target.exists():
            target.rename(scratch / "old")
        (scratch / "new").rename(target)

    def withdraw(self, name: str, why: str) -> None:
        """Move an earlier result out of the way, lest it pass for a current one."""
        if (self.path / name / MANIFEST).exists():
            with self._writing():
                self._check_permit()
                (_keep(self.path / name, why) / _WITHDRAWN).touch()

    def restore(self, name: str, fingerprint: str) -> None:
        """Bring back a withdrawn result that was made from just this, unless another has its place."""
        for marker in () if (self.path / name).exists() else self._withdrawn.get(name, ()):
            if (manifest := Manifest.of(marker.parent)) and manifest.fingerprint == fingerprint:
                marker.unlink()
                marker.parent.rename(self.path / name)
                return

    @cached_property
    def _withdrawn(self) -> dict[str, list[Path]]:
        markers = defaultdict(list)
        for marker in sorted(self.path.glob(f"*.kept-*/{_WITHDRAWN}"), reverse=True):
            markers[marker.parent.name.rpartition(".kept-")[0]].append(marker)
        return markers

    def write_files(self, files: Mapping[str, bytes]) -> None:
        """Write one command's files, by relative path. None appears unless all could be written.

        The first file names the set. What the set held before is removed, or renamed if a user has edited it.
        """
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            with self.scratch() as scratch, FileLock(self.path / ".written.lock"):
                for name, content in files.items():
                    (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).write_bytes(content)
                ledger, key = self._ledger(), next(iter(files))
                before, after = ledger.get(key, []), [list(each) for each in _hashes(scratch).items()]
                # Old and new both count as ours until the last is in place, in case of a kill.
                (scratch / "during").write_text(json.dumps(ledger | {key: before + after}))
                (scratch / "after").write_text(json.dumps(ledger | {key: after}))
                _flush(scratch)
                (scratch / "during").replace(self.path / _LEDGER)
                for name in {name for name, _ in before + after}:
                    self._make_way(name, ours=before + after, replaced=name in files)
                for name in reversed(list(files)):
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).replace(self.path / name)
                (scratch / "after").replace(self.path / _LEDGER)

    def _ledger(self) -> dict[str, list[list[str]]]:
        try:
            return json.loads((self.path / _LEDGER).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def _make_way(self, name: str, ours: list[list[str]], replaced: bool) -> None:
        path = self.path / name
        if path.exists() and not (path.is_file() and [name, _hash(path)] in ours):
            _keep(path, "it was edited, or written by something else")
        elif not replaced:
            path.unlink(missing_ok=True)


def is_output_folder(path: Path) -> bool:
    return (path / _LEDGER).exists() or (path / SUMMARY).exists()


def _unfinished_name() -> str:
    return f"{_UNFINISHED}{uuid4().hex}"


def was_edited(path: Path) -> bool:
    """Of a file in a case's folder, as far as that has a manifest."""
    manifest = Manifest.of(path.parent)
    return manifest is not None and manifest.files.get(path.name) != _hash(path)


def _worth_keeping(folder: Path, successor: Manifest) -> str | None:
    earlier = Manifest.of(folder) or Manifest(successor.study, {})
    if earlier.study != successor.study:
        return "it is from another study"
    hashes, theirs = _hashes(folder), earlier.edited(folder) | {earlier.theirs}
    lost = any(hashes[name] != successor.files.get(name) for name in theirs & set(hashes))
    return "it was edited" if lost or (earlier.revised and not successor.revised) else None


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hashes(folder: Path) -> dict[str, str]:
    paths = (path for path in sorted(folder.rglob("*")) if path.name not in (MANIFEST, _WITHDRAWN, *_BROWSER_FILES))
    return {path.relative_to(folder).as_posix(): _hash(path) for path in paths if path.is_file()}


def _flush(folder: Path) -> None:
    """To the disk, so that a power cut cannot leave a file's name without its content."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _keep(path: Path, why: str) -> Path:
    stem, suffix = (path.stem, path.suffix) if path.is_file() else (path.name, "")
    free = next(kept for number in count(1) if not (kept := path.with_name(f"{stem}.kept-{number}{suffix}")).exists())
    path.rename(free)
    logger.warning("The earlier %s is kept as %s: %s.", path.name, free.name, why)
    return free
