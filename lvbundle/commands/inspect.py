"""`lvbundle inspect`"""

import io
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from lvbundle import options
from lvbundle.commands import Commands
from lvbundle.commands.analyze import add_input_options
from lvbundle.errors import explain

if TYPE_CHECKING:
    from lvbundle.io.cases import Case
    from lvbundle.networks import Networks
    from lvbundle.study import Series

LONGEST_DESCRIPTION = 64
"""As in DICOM."""


def add_to(commands: Commands) -> None:
    command = commands.add_parser("inspect", help="list each study's series and what they would be used for")
    add_input_options(command)
    command.add_argument("--weights", metavar="FILE", help="a model.pt of your own, to locate the ventricle")
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    """Raises SystemExit(1) at the end if a study cannot be analysed."""
    from lvbundle.io.cases import Cases, printable

    @cache
    def networks() -> "Networks":
        from lvbundle.networks import load_networks

        return load_networks(arguments.weights or options.SHIPPED_WEIGHTS).eval()

    if arguments.weights:
        networks()  # Wrong weights are no study's fault.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Descriptions come in any script.
    failed = False
    for index, case in enumerate(Cases(arguments.inputs, arguments.role)):
        series, notes, failure = _inspect(case, networks)
        title = f"{case.name} ({case.source})" if case.source else case.name
        lines = [*_table(series), *notes, *([f"Cannot be analysed: {failure}"] if failure else [])]
        print("\n" * bool(index) + title, *(f"  {printable(line)}" for line in lines), sep="\n", flush=True)
        failed |= bool(failure)
    if failed:
        raise SystemExit(1)


def _inspect(case: "Case", networks: Callable[[], "Networks"]) -> tuple[Sequence["Series"], list[str], str | None]:
    """The series, what the input alone gives cause to review, and why the study cannot be analysed."""
    from lvbundle.quality.coverage import acquisition_flags

    series: Sequence[Series] = ()
    try:
        series = case.list_series(case.roles) if case.list_series else ()
        study = case.read()
        series, flags = study.series, (*study.flags, *acquisition_flags(study))
        if study.long_axis:  # Only their roles need the networks.
            from lvbundle.regression.long_axis import series_roles

            series, misses = series_roles(study, networks())
            flags += misses
        return series, [f"Review: {flag.message}" for flag in flags], None
    except Exception as error:
        return series, [], explain(error, case.name)


def _table(series: Sequence["Series"]) -> Iterator[str]:
    rows = [("Series", "Description", "Slices x phases", "Role", "Reason")] * bool(series)
    for each in series:
        number = "-" if each.number is None else str(each.number)
        size = f"{each.slices} x {each.phases}" if each.slices else "-"
        rows.append((number, each.description[:LONGEST_DESCRIPTION] or "-", size, each.role, each.reason))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
