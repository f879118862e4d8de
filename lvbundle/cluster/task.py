"""All that passes through the scheduler: a folder, a job's number and our version; and back, whether it is done."""

from pathlib import Path
from threading import Lock

from lvbundle.errors import InputError
from lvbundle.version import __version__

_one_at_a_time = Lock()
"""However many threads a worker has: matplotlib and torch's flags cannot be shared."""


def analyse(number: int, folder: str, version: str) -> bool:
    if version != __version__:
        raise InputError(f"A worker has lvbundle {__version__}, not {version}; install the same version on all.")
    with _one_at_a_time:
        from lvbundle.cluster.worker import work

        return work(Path(folder), number)
