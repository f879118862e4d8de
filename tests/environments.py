"""Virtual environments that hold only what pyproject.toml declares.

Their libraries are links to the installed ones: unpacking and compiling torch would cost more than all these tests.
"""

import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def _libraries(requirements, extras=()):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield (library := distribution(requirement.name))
            yield from _libraries(library.requires or (), requirement.extras)


class Environment:
    def __init__(self, folder, requirements=PROJECT["dependencies"]):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        for library in {library.name: library for library in _libraries(requirements)}.values():
            for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
                if not (packages / name).is_symlink():
                    (packages / name).symlink_to(library.locate_file(name))

    def install(self, what):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-compile", what], check=True)

    def run(self, program, *arguments, cwd, status=0):
        """Returns what it said on stderr."""
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run([self.bin / program, *arguments], cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr
