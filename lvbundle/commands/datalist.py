"""`lvbundle datalist`"""

from argparse import Namespace
from pathlib import Path

from lvbundle.commands import Commands
from lvbundle.errors import InputError


def add_to(commands: Commands) -> None:
    command = commands.add_parser("datalist", help="make a datalist from ACDC, M&Ms, Sunnybrook or corrected results")
    add = command.add_argument
    add("sources", nargs="+", type=Path, metavar="SOURCE", help="a folder in one of those layouts; it is not changed")
    add("-o", "--output", required=True, metavar="OUT", help="the folder for datalist.json and the converted files")
    add("--images", nargs="+", type=Path, default=(), metavar="FOLDER", help="where the images are, if not in SOURCE")
    add("--validation", type=float, default=0.1, metavar="SHARE", help="unless SOURCE has one; default: %(default)s")
    add("--test", type=float, default=0.2, metavar="SHARE", help="likewise; default: %(default)s")
    add("--seed", type=int, default=0, help="of the split; default: %(default)s")
    add("--accept-unedited", action="store_true", help="take results that were not corrected too, as model-labelled")
    add("--mask-labels", metavar="VALUES", help="of corrected masks; default: cavity=1,myocardium=2,rv=3")
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    if not (arguments.validation >= 0 and arguments.test >= 0 and arguments.validation + arguments.test < 1):
        raise InputError("--validation and --test are shares that must leave some for training; try 0.1 and 0.2.")
    from lvbundle.datalists.convert import Converter
    from lvbundle.datalists.corrected import CorrectedResults
    from lvbundle.datalists.splits import Splitter
    from lvbundle.io.label_values import LabelValues
    from lvbundle.io.output_folder import OutputFolder

    sources, images = ([path.resolve() for path in paths] for paths in (arguments.sources, arguments.images))
    values = LabelValues.of(arguments.mask_labels, "--mask-labels")
    results = CorrectedResults(values, arguments.accept_unedited)
    splitter = Splitter(arguments.validation, arguments.test, arguments.seed)
    Converter(sources, images, results, splitter, OutputFolder(arguments.output)).run()
