"""Makes `python -m monai.bundle` behave as a command should.

MONAI accepts a misspelt option in silence, reads a path such as `2024_01` or `a,b` as a Python value, and
wraps errors in several tracebacks. A config sees none of this, so these functions read the command line.
They change nothing when the bundle is run from Python.
"""

import inspect
import sys
from pathlib import Path
from traceback import walk_stack
from types import TracebackType

from fire.parser import DefaultParseValue
from monai.bundle import ConfigParser, ReferenceResolver, run

from lvbundle.errors import InputError, require_extra
from lvbundle.options import unknown_option

_EXPORTS = ("ckpt_export", "onnx_export")
_NOT_FOR_EXPORTS = {"weights": "--ckpt_file FILE", "network": "--meta_file configs/networks/NAME.json"}


def _typed_options(commands: tuple[str, ...] = ("run",)) -> dict[str, str]:
    """The options of one of these commands of `monai.bundle`, as they were typed."""
    main = getattr(sys.modules["__main__"], "__spec__", None)
    if main is None or main.name != "monai.bundle.__main__" or sys.argv[1] not in commands:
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


def weights_option(value: object) -> Path:
    """The weights file. An export copies into the networks only what fits, so they are built from its own file."""
    if not (typed := _typed_options(_EXPORTS)):
        return path_option("weights", value)
    sys.excepthook = _report
    if sys.argv[1] == "onnx_export":
        require_extra("onnx", "An export to ONNX")
    for name, instead in _NOT_FOR_EXPORTS.items():
        if name in typed:
            raise InputError(f"An export would ignore --{name}; give {instead} instead.")
    if "meta_file" in typed and not Path(typed["meta_file"]).is_file():  # MONAI would export the default network.
        raise InputError(f"{typed['meta_file']} is missing; give a file of configs/networks as --meta_file.")
    return Path(typed.get("ckpt_file", str(value)))


def described_network() -> str | None:
    """The one that the calling parser's metadata names. `@_meta_` would fail in a parser that was given none."""
    callers = (frame.f_locals.get("self") for frame, _ in walk_stack(None))
    return next(each for each in callers if isinstance(each, ConfigParser)).get("_meta_::network")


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
