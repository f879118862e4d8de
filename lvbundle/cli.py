"""The `lvbundle` command."""

import argparse
import sys
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NoReturn

from lvbundle import options
from lvbundle.errors import InputError
from lvbundle.version import __version__


class _Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and a misspelt option before what it left missing."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.get_default("run"):
            known = [option for option in self._option_string_actions if option.startswith("--")]
            for word in takewhile(lambda word: word != "--", args):
                if word.startswith("--") and (option := word.partition("=")[0]) not in known:
                    raise options.unknown_option(option, known)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="lvbundle",
        description="Left-ventricle contours, volumes, ejection fraction and mass from cine MR.",
        epilog="Research software, not a certified medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    analyze = commands.add_parser("analyze", help="analyse studies")
    analyze.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a DICOM folder or zip, an image file, or a folder of these"
    )
    analyze.add_argument("-o", "--output", required=True, metavar="OUT", help="the folder for the results")
    analyze.set_defaults(run=_analyze)

    demo = commands.add_parser("demo", help="analyse a synthetic beating heart")
    demo.add_argument("-o", "--output", default="lvbundle-demo", metavar="OUT", help="default: %(default)s")
    demo.set_defaults(run=_demo)

    for command in (analyze, demo):
        command.add_argument("--method", choices=options.METHODS, help=f"default: {options.METHODS[0]}")
        command.add_argument("--device", help="cpu or cuda; default: cuda if there is one")
        command.add_argument("--volume-rule", choices=options.VOLUME_RULES, help=f"default: {options.VOLUME_RULES[0]}")
        command.add_argument("--weights", metavar="FILE", help="a model.pt of your own")
    return parser


def _analyze(arguments: argparse.Namespace) -> None:
    from lvbundle import Cases, Pipeline
    from lvbundle.runner import Runner

    pipeline = Pipeline(
        arguments.weights, method=arguments.method, device=arguments.device, volume_rule=arguments.volume_rule
    )
    Runner(Cases(arguments.inputs), pipeline, arguments.output).run()


def _demo(arguments: argparse.Namespace) -> None:
    from lvbundle.io.output_folder import OutputFolder
    from lvbundle.phantom import Phantom, write_dicom

    print("This study is synthetic: a computed phantom, not a patient. It shows the outputs, not the accuracy.")
    phantom = Phantom()
    output = OutputFolder(arguments.output)
    output.prepare()
    with output.new_case("dicom_input", identity="phantom") as folder:
        write_dicom(phantom, folder / "synthetic_phantom.zip")
    arguments.inputs = [output.path / "dicom_input" / "synthetic_phantom.zip"]
    _analyze(arguments)
    edv, esv = max(phantom.volume_curve_ml), min(phantom.volume_curve_ml)
    print(
        f"The phantom's true values: EDV {edv:.1f} mL, ESV {esv:.1f} mL, EF {100 * (1 - esv / edv):.1f}%, "
        f"mass {phantom.mass_g:.1f} g"
    )


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = _parser().parse_args(argv)
        arguments.run(arguments)
    except InputError as error:
        print(f"lvbundle: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
