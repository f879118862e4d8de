"""Runs the MONAI Deploy application. `docs/deploy.md` describes it."""

import logging
import sys
from dataclasses import asdict
from pathlib import Path

from application import CineApp
from operators import logger
from sdk import AppContext, LogLevel, parse_args, set_log_level, set_up_logging
from settings import find_weights, read_settings, runtime_env

from lvbundle import Cases, InputError, Pipeline
from lvbundle.io.extras import Extras
from lvbundle.io.output_folder import MANIFEST, OutputFolder
from lvbundle.io.summary import write_summary


def start_logging(level: str | None) -> None:
    """The level is for our own lines. Below a warning, the DICOM libraries quote the headers."""
    set_up_logging(level)
    root = logging.getLogger()
    logging.getLogger("lvbundle").setLevel(root.level)
    root.setLevel(max(root.level, logging.WARNING))
    set_log_level(LogLevel.ERROR)  # Holoscan warns that CUDA failed wherever there is no GPU.


def unused_output(path: Path) -> OutputFolder:
    """Whatever lies there may be sent on as this run's work, and another patient's results must not be."""
    if any(path.rglob(MANIFEST)):
        raise InputError("The output folder holds the results of an earlier run; give each run a new folder.")
    output = OutputFolder(path)
    output.prepare()
    return output


def run(context: AppContext) -> bool:
    """Whether every study was analysed."""
    settings = read_settings()
    extras = Extras.of(settings.identifiers, True, settings.dicom_every_phase, settings.reference_range)
    weights = find_weights(Path(context.model_path))
    pipeline = Pipeline(weights, method=settings.method, device=settings.device, volume_rule=settings.volume_rule)
    output, cases = unused_output(Path(context.output_path)), Cases(context.input_path)
    provenance = asdict(pipeline.provenance)
    logger.info("lvbundle %(version)s, %(method)s on %(device)s, weights %(weights_sha256).12s", provenance)
    app = CineApp(cases, pipeline, output, extras)
    app.run()  # It also returns, as if all were well, after a signal to stop.
    write_summary(output, app.rows)
    analysed = sum(row.status != "failed" for row in app.rows)
    logger.log(logging.INFO if analysed == len(cases) else logging.ERROR, "Analysed %d of %d", analysed, len(cases))
    return analysed == len(cases)


def main() -> int:
    arguments = parse_args()
    start_logging(arguments.log_level)
    try:
        return 0 if run(AppContext(vars(arguments), runtime_env())) else 1
    except InputError as error:
        logger.error("%s", error)
        return 2


if __name__ == "__main__":
    sys.exit(main())
