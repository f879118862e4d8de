"""The memory of `lvbundle analyze` as it works through a cohort of small synthetic DICOM studies. Linux only.

python scripts/cohort_memory.py [--studies 500] [--phases 25] [--one-patient] [--stand-in]

At the defaults it writes 200,000 files, 2.5 GB, in the temporary folder.
"""

import argparse
import io
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lvbundle.phantom import Phantom, datasets

STAND_IN = """
import sys, lvbundle, lvbundle.cli
real, results = lvbundle.Pipeline.__call__, []
lvbundle.Pipeline.__call__ = lambda *given: results[0] if results else results.append(real(*given)) or results[0]
sys.exit(lvbundle.cli.main())
"""
READINGS = 10


def write_cohort(folder: Path, studies: int, phases: int, one_patient: bool = False) -> None:
    """Copies of one phantom, with UIDs of their own."""
    files = []
    for image in datasets(Phantom(phases=phases, slices=13, shape=(64, 64), pixel_mm=(3.0, 3.0))):
        image.PatientID = "anonymous" if one_patient else "000000ID"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            image[keyword].value = f"2.25.1000000{image[keyword].value[-30:]}"
        image.save_as(encoded := io.BytesIO(), enforce_file_format=True)
        files.append(encoded.getvalue())
    for study in range(studies):
        (own := folder / f"{study:04}").mkdir(parents=True)
        for number, file in enumerate(files):
            content = file.replace(b"000000ID", b"%06dID" % study).replace(b"2.25.1000000", b"2.25.1%06d" % study)
            (own / f"{number}.dcm").write_bytes(content)


def megabytes(pid: int) -> list[float]:
    """The peak of resident memory, and what it is now. Nothing once the process has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    return [int(size) * 1024 / 1e6 for size in re.findall(r"Vm(?:HWM|RSS):\s+(\d+)", status)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--phases", type=int, default=25, help="a study has 16 files for each")
    parser.add_argument("--one-patient", action="store_true", help="one id and name for all, as some anonymisers give")
    parser.add_argument("--stand-in", action="store_true", help="run the networks on the first study alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cohort, out = Path(scratch, "cohort"), Path(scratch, "out")
        write_cohort(cohort, arguments.studies, arguments.phases, arguments.one_patient)
        program = ["-c", STAND_IN] if arguments.stand_in else ["-m", "lvbundle"]
        command = [sys.executable, *program, "analyze", str(cohort), "-o", str(out)]
        marks = sorted({1, *(max(arguments.studies * step // READINGS, 1) for step in range(1, READINGS + 1))})
        start, readings = time.monotonic(), list[list[float]]()
        print("Studies  Seconds  Mean MB since the last row  Peak MB so far")
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None and marks:
                readings += filter(None, [megabytes(run.pid)])
                if readings and (out / f"{marks[0] - 1:04}").exists():
                    mean, seconds = sum(now for _, now in readings) / len(readings), time.monotonic() - start
                    print(f"{marks.pop(0):7}{seconds:9.0f}{mean:28.0f}{readings[-1][0]:16.0f}", flush=True)
                    readings = []
                time.sleep(0.05)
        raise SystemExit(run.returncode)


if __name__ == "__main__":
    main()
