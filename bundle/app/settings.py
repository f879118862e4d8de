"""What a run is told: paths by the SDK's options and variables, and the rest by `app.yaml`."""

import os
from dataclasses import dataclass, fields
from pathlib import Path

import yaml
from sdk import RuntimeEnv

from lvbundle import options
from lvbundle.errors import InputError

CONFIG = Path(__file__).with_name("app.yaml")


@dataclass(frozen=True)
class Settings:
    """As the options of `lvbundle analyze`."""

    method: str | None = None
    device: str | None = None
    volume_rule: str | None = None
    identifiers: bool = False
    dicom_every_phase: bool = False
    reference_range: str | None = None


def read_settings() -> Settings:
    path = Path(os.environ.get("HOLOSCAN_CONFIG_PATH") or CONFIG)
    try:
        given = dict(yaml.safe_load(path.read_bytes())["lvbundle"])
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as YAML with a section lvbundle; start from app.yaml.") from error
    known = [each.name for each in fields(Settings)]
    for key in given.keys() - known:
        raise options.unknown_option(str(key), known)
    return Settings(**{key: value for key, value in given.items() if value is not None})


def runtime_env() -> RuntimeEnv:
    """By default the SDK would take whatever lies in the working directory's `models`."""
    variable, _ = RuntimeEnv.ENV_DEFAULT["model"]
    return RuntimeEnv({"model": (variable, str(options.SHIPPED_WEIGHTS))})


def find_weights(model_path: Path) -> Path:
    """The packager puts a model's file in a folder of its own."""
    found = list(model_path.rglob("*.pt")) if model_path.is_dir() else [model_path]
    if len(found) != 1:
        raise InputError(f"{model_path} holds {len(found)} .pt files; give one model.pt as the model.")
    return found[0]
