"""Makes `python -m monai.bundle run` behave as a command should.

MONAI accepts a misspelt option in silence, reads a path such as `2024_01` or `a,b` as a Python value, and
wraps errors in several tracebacks. A config sees none of this, so these functions read the command line.
They change nothing when the bundle is run from Python.
"""

import inspect
import sys
from pathlib import Path
from types import TracebackType

from fire.parser import DefaultParseValue
from monai.bundle import ConfigParser, ReferenceResolver, run

from lvbundle.errors import InputError
from lvbundle.options import unknown_option


def _typed_options() -> dict[str, str]:
    """The options of `monai.bundle run`, as they were typed."""
    main = getattr(sys.modules["__main__"], "__spec__", None)
    if main is None or main.name != "monai.bundle.__main__" or sys.argv[1:2] != ["run"]:
        return {}
    typed = {}
    for word, following in zip(sys.argv[2:], [*sys.argv[3:], ""], strict=True):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            typed[name.replace("-", "_")] = value if equals else following
    return typed


def check_options() -> None:
    """Refuse options that the config does not have, and from now on report an InputError as one line."""
    typed = _typed_options()
    if "config_file" not in typed:
        return
    sys.excepthook = _report
    config = ConfigParser.load_config_files(DefaultParseValue(typed["config_file"]))
    known = [f"--{name}" for name in (*config, *inspect.signature(run).parameters)]
    for name in typed:
        option = "--" + ReferenceResolver.split_id(name.lstrip("+"))[0]
        if option not in known:
            raise unknown_option(option, known)


def path_option(name: str, value: object) -> Path:
    """A path setting, exactly as it was typed."""
    if value is None or isinstance(value, bool):
        raise InputError(f"No {name} was given; add --{name} PATH.")
    typed = _typed_options().get(name)
    return Path(str(value) if typed is None or typed.startswith(("@", "$", "%")) else typed)


def input_error_behind(error: BaseException | None) -> InputError | None:
    """MONAI wraps what a config's component raises."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error


def _report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if (cause := input_error_behind(error)) is not None:
        print(f"lvbundle: {cause}", file=sys.stderr)
    elif kind is not KeyboardInterrupt:
        sys.__excepthook__(kind, error, traceback)
