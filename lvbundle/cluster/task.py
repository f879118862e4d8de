"""All that passes through the scheduler: a folder, a job's number and our version; and back, an error or nothing."""

from pathlib import Path
from threading import Lock

from lvbundle.errors import InputError
from lvbundle.version import __version__

_one_at_a_time = Lock()
"""However many threads a worker has: matplotlib and torch's flags cannot be shared."""


class Superseded(Exception):
    """Another worker has begun the job since, or the run is over."""


def analyse(number: int, folder: str, version: str) -> None:
    if version != __version__:
        raise InputError(f"A worker has lvbundle {__version__}, not {version}; install the same version on all.")
    with _one_at_a_time:
        from lvbundle.cluster.worker import work

        work(Path(folder), number)
