"""The choices that every interface offers. Nothing heavy is imported here, so that `--help` is quick."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from lvbundle.errors import InputError

METHODS = ("combined", "regression", "unet")
VOLUME_RULES = ("discs", "trapezoid")
"""The first of each is the default."""
ABLATIONS = ("no-harmonic", "no-post-processing", "networks-alone")
WORST_CASES = 5

_PACKAGE = Path(__file__).parent
BUNDLE_ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent
"""Holds `configs/` and `models/`: the folder above the package in a checkout or a zoo folder.

MONAI puts it on the import path, so in a wheel it must not be the package, whose `statistics` would hide Python's.
"""
SHIPPED_WEIGHTS = BUNDLE_ROOT / "models" / "model.pt"


def choose(what: str, value: str | None, choices: tuple[str, ...]) -> str:
    if value is not None and value not in choices:
        raise InputError(f"There is no {what} {value!r}; choose {', '.join(choices[:-1])} or {choices[-1]}.")
    return value or choices[0]


def unknown_option(option: str, known: Collection[str]) -> InputError:
    close = get_close_matches(option, known, n=1)
    remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(sorted(known))}."
    return InputError(f"There is no option {option}; {remedy}")
