"""The error that users are meant to see."""

import logging
import shlex
import sys
from importlib.util import find_spec

logger = logging.getLogger(__name__)

EXTRAS = {
    "train": ("ignite", "pytorch-ignite>=0.5"),
    "cluster": ("distributed", "dask[distributed]>=2024.8"),
    "onnx": ("onnxscript", "onnxscript>=0.5"),
}
"""Each extra of pyproject.toml: the module that shows it to be installed, and its requirement."""


class InputError(Exception):
    """An input or setting cannot be used. The message is one line: the cause, then the remedy."""


def require_extra(extra: str, purpose: str) -> None:
    """Refuse `purpose`, the subject of a sentence, unless the extra is installed."""
    module, requirement = EXTRAS[extra]
    if not find_spec(module):
        # Not lvbundle[extra]: in a zoo folder, pip would look for that name on an index, where we are not.
        install = f'{shlex.quote(sys.executable)} -m pip install "{requirement}"'
        raise InputError(f"{purpose} needs the {extra} extra; install it with: {install}")


def explain(error: Exception, case: str) -> str:
    """One line on why a case failed. A fault of our own is logged with its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"A file could not be read or written ({error.strerror}); check the disk and its permissions."
    if isinstance(error, MemoryError):
        return "The memory ran out; analyse this study on a machine with more."
    logger.error("%s met a fault in lvbundle", case, exc_info=error)
    return f"A fault in lvbundle ({type(error).__name__}); please report it."
