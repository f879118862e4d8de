"""Write DIR/lvbundle and DIR/lvbundle.zip: a bundle for MONAI's Model Zoo that needs no lvbundle installed.

python scripts/build_zoo.py DIR

An earlier build is replaced, unless a file in it was changed or added.
"""

import argparse
import io
import json
import re
import shutil
import sys
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

NAME = "lvbundle"
CHECKOUT = Path(__file__).resolve().parents[1]
AS_THEY_ARE = ("LICENSE", "models/LICENSE", "models/model.pt", "configs/**/*", "docs/**/*", "lvbundle/**/*")

IMPORTS = [
    "$import sys",
    "$from pathlib import Path",
    "$from pkgutil import resolve_name",
    "$from traceback import walk_stack",
]
FIND_THE_CODE = {
    "_desc_": "MONAI tells a config nothing of where it lies, so this asks its callers, to reach the code beside it.",
    "callers": "$[frame.f_locals for frame, _ in walk_stack(None)]",
    "workflows": "$[each['self'].config_root_path for each in @zoo::callers"
    " if isinstance(each.get('self'), monai.bundle.ConfigWorkflow)]",
    "tools": "$[Path(monai.utils.ensure_tuple(each['config_file_'])[0]).parent for each in @zoo::callers"
    " if 'config_file_' in each]",
    "roots": "$[configs.resolve().parent for configs in @zoo::workflows + @zoo::tools]",
    "root": "$str(next((root for root in @zoo::roots if (root / 'lvbundle/version.py').exists()), Path.cwd()))",
    "find": "$[sys.path.insert(0, str(root)) for root in (@bundle_root, @zoo::root)] and resolve_name",
}


def self_contained(text: str) -> str:
    """A config that finds our code itself. MONAI would run its import statements before the folder is on the path."""
    names = {name: module for module, name in re.findall(r'"\$from (lvbundle[\w.]*) import (\w+)"', text)}
    if not names:
        return text

    def look_up(expression: re.Match[str]) -> str:
        name = rf"""(?<![\w.@:'])({"|".join(names)})\b"""
        return re.sub(name, lambda found: f"@zoo::find('{names[found[0]]}:{found[0]}')", expression[0])

    config = json.loads(re.sub(r'"\$(?:[^"\\]|\\.)*"', look_up, text))
    others = [line for line in config.pop("imports") if not line.startswith("$from lvbundle")]
    head = {"imports": [*others, *IMPORTS], "zoo": FIND_THE_CODE}
    return json.dumps(head | config | {"bundle_root": "@zoo::root"}, indent=4) + "\n"


def contents() -> Iterator[tuple[str, bytes]]:
    for path in sorted(path for pattern in AS_THEY_ARE for path in CHECKOUT.glob(pattern) if path.is_file()):
        name = path.relative_to(CHECKOUT)
        if not any(part.startswith((".", "__pycache__")) for part in name.parts):
            is_config = name.match("configs/*.json")
            yield name.as_posix(), self_contained(path.read_text("utf-8")).encode() if is_config else path.read_bytes()
    card = (CHECKOUT / "bundle" / "README.md").read_text("utf-8")
    yield "docs/README.md", card.encode()
    yield "docs/data_license.txt", card[card.index("## Training data") :].encode()
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["train"]]
    yield "requirements.txt", "".join(f"{line}\n" for line in requirements).encode()


def archive(files: Mapping[str, bytes]) -> bytes:
    """Without dates, so that the same sources give the same checksum."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as zipped:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            zipped.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _earlier_build(zipped: Path) -> dict[str, bytes]:
    if not zipped.exists():
        return {}
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(zipped) as opened:
        files = {name: opened.read(name) for name in opened.namelist()}
        if archive(files) == zipped.read_bytes():
            return files
    sys.exit(f"{zipped} is not an earlier build, or was changed since; move it, or choose another folder.")


def build(folder: Path) -> None:
    files = {f"{NAME}/{name}": content for name, content in contents()}
    target, zipped = folder / NAME, folder / f"{NAME}.zip"
    earlier = _earlier_build(zipped)
    for path in (target, *target.rglob("*")):
        ours = [each.get(path.relative_to(folder).as_posix()) for each in (files, earlier)]
        if path.is_symlink() or (path.is_file() and path.suffix != ".pyc" and path.read_bytes() not in ours):
            sys.exit(f"{path} is not from an earlier build, or was changed since; move it, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        new_zip = Path(scratch, zipped.name)
        new_zip.write_bytes(archive(files))
        shutil.unpack_archive(new_zip, scratch)
        if target.exists():
            target.rename(Path(scratch, "old"))
        Path(scratch, NAME).rename(target)
        new_zip.replace(zipped)
    print(f"Wrote {target} and {zipped}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    try:
        build(folder)
    except OSError as error:
        sys.exit(f"{error.filename} cannot be used ({error.strerror}); mend that, or choose another folder.")


if __name__ == "__main__":
    main()
