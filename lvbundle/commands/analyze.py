"""`lvbundle analyze`"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from lvbundle.commands import Commands, add_pipeline_options, pipeline_of
from lvbundle.roles import ROLES

if TYPE_CHECKING:
    from lvbundle.facts import Facts

FACT_OPTIONS = {
    "heart_rate_bpm": ("--heart-rate", float, None, "BPM", "for cardiac output"),
    "height_m": ("--height", float, None, "M", "in metres, for the body surface area"),
    "weight_kg": ("--weight", float, None, "KG", "in kilograms, for the same"),
    "age_years": ("--age", float, None, "YEARS", "for reference ranges"),
    "sex": ("--sex", str, None, "F|M", "for the same"),
    "frame_times_ms": ("--frame-times", float, "+", "MS", "the time of every phase, or the step between phases"),
}


def add_to(commands: Commands) -> None:
    command = commands.add_parser("analyze", help="analyse studies")
    add_input_options(command)
    command.add_argument("-o", "--output", required=True, metavar="OUT", help="the folder for the results")
    command.add_argument(
        "--identifiers",
        action="store_true",
        help="write the patient's name, id and birth date, and the study's date and UID",
    )
    command.add_argument("--dicom", action="store_true", help="also write SEG, SR, RTSTRUCT and PDF in the study")
    add_report_options(command)
    add_pipeline_options(command)
    command.add_argument("--scheduler", metavar="ADDRESS", help="analyse on this Dask cluster, as in tcp://host:8786")
    add_fact_options(command)
    command.set_defaults(run=run)


def add_input_options(command: ArgumentParser) -> None:
    command.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a DICOM folder or zip, an image file, or a folder of these"
    )
    add_role_option(command)


def add_role_option(command: ArgumentParser) -> None:
    command.add_argument(
        "--role",
        action="append",
        metavar="[CASE:]SERIES=ROLE",
        help=f"as in 7=three_chamber or 1,2,5-9=short_axis; may be repeated. Roles: {', '.join(ROLES)}",
    )


def add_report_options(command: ArgumentParser) -> None:
    command.add_argument("--dicom-every-phase", action="store_true", help="a SEG of each phase, not ED and ES alone")
    command.add_argument("--reference-range", metavar="FILE", help="from `lvbundle reference-range`, for the report")


def add_fact_options(command: ArgumentParser) -> None:
    group = command.add_argument_group(
        "the subject", "These replace what the headers say. All but the table are for one study."
    )
    for key, (option, kind, count, metavar, meaning) in FACT_OPTIONS.items():
        group.add_argument(option, dest=key, type=kind, nargs=count, metavar=metavar, help=meaning)
    group.add_argument(
        "--subjects",
        metavar="TABLE",
        help="a CSV file of case and any of heart_rate_bpm, height_m, weight_kg, age_years, sex, frame_step_ms",
    )


def facts_of(arguments: Namespace) -> "Facts":
    from lvbundle.facts import Facts

    return Facts.of(**{key: getattr(arguments, key) for key in FACT_OPTIONS})


def run(arguments: Namespace) -> None:
    from lvbundle import Cases
    from lvbundle.cluster.client import Cluster
    from lvbundle.io.extras import Extras
    from lvbundle.runner import Runner

    cases, facts = Cases(arguments.inputs, arguments.role), facts_of(arguments)
    extras = Extras.of(arguments.identifiers, arguments.dicom, arguments.dicom_every_phase, arguments.reference_range)
    cluster = Cluster.of(arguments.scheduler, arguments.weights, arguments.device)
    Runner(
        cases,
        pipeline_of(Namespace(**vars(arguments) | {"device": "cpu"}) if cluster else arguments),
        arguments.output,
        extras=extras,
        facts=facts,
        subjects=arguments.subjects,
        cluster=cluster,
    ).run()
