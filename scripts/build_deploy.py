"""Stages the MONAI Deploy app with lvbundle and its weights, and has the SDK's packager build the image.

./run --deploy python scripts/build_deploy.py [--context DIR] [--config FILE] [options of `monai-deploy package`]
"""

import argparse
import shutil
import sys
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from lvbundle import __version__
from lvbundle.options import SHIPPED_WEIGHTS

ROOT = Path(__file__).resolve().parents[1]
APP = ROOT / "bundle" / "app"
MANIFEST = ROOT / "bundle" / "packager.json"
"""Names the base image. Without it the packager downloads one from GitHub."""
DOCS = {"deploy.md": "docs/deploy.md", "model_card.md": "bundle/README.md"}
LICENCES = {"LICENSE": "LICENSE", "LICENSE.weights": "models/LICENSE"}


def pinned_dependencies() -> str:
    """At the releases that are installed here, so that the image computes what this checkout does."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = (each for each in map(Requirement, project["dependencies"]) if not each.marker or each.marker.evaluate())
    return "".join(f"{each.name}=={Version(version(each.name)).public}\n" for each in needed)


def stage(folder: Path, config: Path) -> None:
    """The package goes in as source, since the image installs its requirements before it has any file of ours."""
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(APP, folder / "app", ignore=caches)
    shutil.copytree(ROOT / "lvbundle", folder / "app" / "lvbundle", ignore=caches)
    with (folder / "app" / "requirements.txt").open("a") as requirements:
        requirements.write(f"# lvbundle's own.\n{pinned_dependencies()}")
    try:
        settings = yaml.safe_load(config.read_bytes())
        settings["application"]["version"] = __version__
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        sys.exit(f"{config} cannot be read as YAML with a section application; start from {APP / 'app.yaml'}.")
    (folder / "app" / "app.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    (folder / "docs").mkdir()
    for name, source in (DOCS | LICENCES).items():
        shutil.copy(ROOT / source, folder / "docs" / name)


def package(staged: Path, context: Path | None, options: list[str]) -> None:
    from holoscan_cli.__main__ import main as monai_deploy
    from holoscan_cli.packager.container_builder import BuilderBase

    build = BuilderBase._build_internal

    def mend_and_build(builder: BuilderBase, dockerfile: str, platform: Any) -> Any:
        written = Path(dockerfile).parent
        # The packager's entry point logs the app's exit status, and then exits with 0 whatever it was.
        with (written / "tools").open("a") as entry_point:
            entry_point.write('\nexit "${exit_code:-$?}"\n')
        if context is None:
            return build(builder, dockerfile, platform)
        shutil.copytree(written, context)
        print(f"The build context is in {context}. No image was built.")
        raise SystemExit

    defaults = {
        "--sdk": "monai-deploy",
        "--source": MANIFEST,
        "--config": staged / "app" / "app.yaml",
        "--models": SHIPPED_WEIGHTS,
        "--docs": staged / "docs",
        "--platform": "x86_64",
        "--tag": "lvbundle",
    }
    words = [f"{option}={value}" for option, value in defaults.items()]
    with patch.object(BuilderBase, "_build_internal", mend_and_build):  # It has no hook between the two steps.
        monai_deploy(["monai-deploy", "package", str(staged / "app"), *words, *options])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--context", type=Path, metavar="DIR", help="write the build context there, and build nothing")
    parser.add_argument("--config", type=Path, default=APP / "app.yaml", metavar="FILE", help="your copy of app.yaml")
    arguments, options = parser.parse_known_args()
    if arguments.context and arguments.context.exists():
        parser.error(f"{arguments.context} exists; name a new folder")
    with tempfile.TemporaryDirectory() as staged:
        stage(Path(staged), arguments.config)
        package(Path(staged), arguments.context, options)


if __name__ == "__main__":
    main()
