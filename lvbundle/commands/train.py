"""`lvbundle train`"""

import logging
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from lvbundle.commands import Commands
from lvbundle.errors import require_extra
from lvbundle.options import SHIPPED_WEIGHTS

NETWORKS = ("ctr", "mb", "sa", "sa_fine", "lm", "la")
SETTINGS = ("epochs", "steps_per_epoch", "batch_size", "learning_rate", "seed", "num_workers")


def add_to(commands: Commands) -> None:
    command = commands.add_parser("train", help="fine-tune the networks on your own labels, or train them afresh")
    command.add_argument("datalists", nargs="+", type=Path, metavar="DATALIST", help="as `lvbundle datalist` makes")
    command.add_argument("-o", "--output", required=True, type=Path, metavar="OUT", help="the folder for model.pt")
    start = command.add_mutually_exclusive_group()
    start.add_argument("--weights", type=Path, metavar="FILE", help="start from these; default: the shipped ones")
    start.add_argument("--from-scratch", action="store_true", help="start from random weights, and copy in no others")
    command.add_argument("--without", nargs="+", default=(), metavar="SUBJECT", help="leave these out")
    command.add_argument("--networks", nargs="+", choices=NETWORKS, help="default: those that the labels teach")
    for name in ("--epochs", "--steps-per-epoch", "--batch-size"):
        command.add_argument(name, type=_count, metavar="N")
    command.add_argument("--learning-rate", type=_rate, metavar="RATE")
    command.add_argument("--seed", type=_natural, metavar="N")
    command.add_argument("--num-workers", type=_natural, metavar="N", help="processes that make batches on the CPU")
    command.add_argument("--device", help="cpu or cuda; default: cuda if there is one")
    command.set_defaults(run=run)


def _natural(text: str, least: int = 0) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**32:
        raise ArgumentTypeError(f"{text} is not a whole number from {least} up")
    return int(text)


def _count(text: str) -> int:
    return _natural(text, 1)


def _rate(text: str) -> float:
    if not 0 < float(text) < 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def run(arguments: Namespace) -> None:
    require_extra("train", "Training")
    from lvbundle.pipeline import choose_device
    from lvbundle.training.processes import rank
    from lvbundle.training.site import check_without, taught_networks, train

    logging.basicConfig(format="%(message)s")
    logging.getLogger("lvbundle.training").setLevel(logging.INFO)
    logging.getLogger("monai.bundle.workflows").setLevel(logging.ERROR)  # It warns that it leaves logging alone.
    check_without(arguments.datalists, arguments.without)
    base = None if arguments.from_scratch else arguments.weights or SHIPPED_WEIGHTS
    settings = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    settings["device"] = str(choose_device(arguments.device))
    for name in arguments.networks or taught_networks(arguments.datalists, base):
        train(name, arguments.datalists, arguments.without, arguments.output, base, settings)
    if rank() == 0:
        print(f"Use the result with --weights {arguments.output / 'model.pt'}, once you have evaluated it.")
        print(f"It is under the terms of {base}." if base else "It holds nothing of the shipped weights.")
