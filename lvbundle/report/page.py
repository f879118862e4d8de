"""A template from `web/`, its styles and its scripts, as one file that may load nothing else."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from lvbundle.io import sheet

REPORT = "report.html"
COLOURS = {
    **sheet.WALL_COLOURS,
    "right": sheet.RIGHT_COLOUR,
    "landmark": sheet.WARNING,
    "slice": "#00c897",
    "viewer": sheet.BACKGROUND,
    "viewer-text": sheet.TEXT,
}
"""As CSS variables."""

_templates = Environment(
    loader=PackageLoader(__package__, "web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(template: str, styles: Sequence[str], scripts: Sequence[str], **values: object) -> bytes:
    variables = "".join(f"--{name}:{colour};" for name, colour in COLOURS.items())
    style = "\n".join([f":root{{{variables}}}", *map(_source, ("page.css", *styles))])
    script = "\n".join(map(_source, scripts))
    # By their hashes, only our own style and script may run.
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = _templates.get_template(template).render(style=style, script=script, policy=policy, **values)
    return page.encode(errors="replace")  # A file's name need not be valid Unicode.


@cache
def _source(name: str) -> str:
    return files(__package__).joinpath("web", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
