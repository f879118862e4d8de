"""The hidden folder in OUT through which jobs go to the workers and outcomes come back, and not through Dask."""

import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from lvbundle.errors import InputError

MOST_ATTEMPTS = 3
SHARED_WITHIN_S = 60
"""As long as NFS may, by default, go on saying that a file is not there."""


@dataclass(frozen=True)
class Exchange:
    """Files of our own, in a folder that only the user may enter."""

    folder: Path

    def put(self, name: str, value: object, by_way_of: Path | None = None) -> None:
        """It appears whole or not at all."""
        unfinished = (by_way_of or self.folder) / f"{name}.partial"
        unfinished.write_bytes(pickle.dumps(value))
        unfinished.replace(self.folder / name)

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def get(self, name: str, wait: bool = False) -> Any:
        deadline = monotonic() + SHARED_WITHIN_S * wait
        while not self.has(name):
            if monotonic() >= deadline:
                raise InputError(
                    "The workers do not share the output folder with this machine; choose one that all can "
                    "reach by the same path, as the same user."
                )
            sleep(1)
        return pickle.loads((self.folder / name).read_bytes())

    def begin(self, number: int) -> Path | None:
        """The permit for a further attempt at a job, unless it has had too many.

        Dask may take a worker for dead that is still writing. Its folder is moved, with its permit and all that it
        has written, so it can finish nothing.
        """
        for attempt in (self.folder / f"{number}.attempt-{count}" for count in range(MOST_ATTEMPTS)):
            try:
                attempt.mkdir()
            except FileExistsError:
                with suppress(OSError):  # An earlier attempt has moved it.
                    (attempt / "permitted").rename(attempt / "revoked")
            else:
                (attempt / "permitted").mkdir()
                (permit := attempt / "permitted" / "permit").touch()
                return permit
        return None
