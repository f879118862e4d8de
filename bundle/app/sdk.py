"""The parts of the MONAI Deploy App SDK that the app uses, loaded without the rest of MONAI."""

import ctypes
import sys
from importlib.metadata import distribution
from types import ModuleType

# Holoscan links to CUDA's runtime, and does not look where pip puts it.
ctypes.CDLL(str(distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/lib/libcudart.so.13")))

# The SDK is the package `monai.deploy`, but needs nothing from `monai`, whose import loads every module below it.
# An empty parent stands in for the moment. That also finds the SDK where it is installed apart from MONAI.
_parent = sys.modules["monai"] = ModuleType("monai")
_parent.__path__ = [str(distribution("monai-deploy-app-sdk").locate_file("monai"))]

from monai.deploy.conditions import CountCondition  # noqa: E402
from monai.deploy.core import AppContext, Application, Operator, OperatorSpec, RuntimeEnv, parse_args  # noqa: E402
from monai.deploy.core.arg_parser import set_up_logging  # noqa: E402
from monai.deploy.logger import LogLevel, set_log_level  # noqa: E402

del sys.modules["monai"]

__all__ = [
    "AppContext",
    "Application",
    "CountCondition",
    "LogLevel",
    "Operator",
    "OperatorSpec",
    "RuntimeEnv",
    "parse_args",
    "set_log_level",
    "set_up_logging",
]
