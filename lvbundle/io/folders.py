"""The files in an input folder, and its subfolders that hold none."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from lvbundle.io.files import is_clutter
from lvbundle.io.output_folder import MANIFEST, is_output_folder


def walk(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Its files' names in a fixed order, without earlier results. Links are followed, but into no folder twice."""
    seen = set()
    for root, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        here = Path(root)
        if (real := here.resolve()) in seen or MANIFEST in files:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        try:
            yield from [prefix + name for name in sorted(files) if not is_clutter(name) and (here / name).is_file()]
        except OSError as error:  # The folder can be listed, but not entered.
            on_error(OSError(error.errno, error.strerror, root))


def idle_folders(folder: Path, used: Collection[str]) -> Iterator[tuple[Path, bool]]:
    """Its other subfolders, but for those with our own output, and whether each is empty."""
    for path in sorted(folder.iterdir()):
        with suppress(OSError):  # An unreadable folder is a case of its own.
            if path.name in used or is_clutter(path.name) or not path.is_dir():
                continue
            inside = [(Path(root), folders, files) for root, folders, files in os.walk(path, onerror=_raise)]
            if not any(is_output_folder(root) for root, _, _ in inside):
                links = any((root / name).is_symlink() for root, folders, _ in inside for name in folders)
                yield path, not links and all(is_clutter(name) for _, _, files in inside for name in files)


def _raise(error: OSError) -> None:
    raise error
