"""Left-ventricle contours, volumes, ejection fraction and mass from cine MR. Research software."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lvbundle.errors import InputError
from lvbundle.version import __version__

if TYPE_CHECKING:
    from lvbundle.io.cases import Cases
    from lvbundle.pipeline import Pipeline, analyze
    from lvbundle.result import Result

__all__ = ["Cases", "InputError", "Pipeline", "Result", "__version__", "analyze"]

# Imported on first use, because torch takes seconds.
_MODULES = {"Cases": "io.cases", "Pipeline": "pipeline", "Result": "result", "analyze": "pipeline"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
