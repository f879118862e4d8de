"""Time lvbundle on the CPU beside the bare network of its fastest peer, for docs/performance.md. Linux only.

python scripts/benchmark.py [--only WORD...] [--study PATH...] [--interfaces] [--cohort N] [--data FOLDER]

The studies are synthetic, but for those given with --study. Run nothing else meanwhile.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
from pathlib import Path
from statistics import median

import benchmark_studies
from processes import measured

from lvbundle.options import BUNDLE_ROOT

PYTHON = sys.executable
COMMAND = (PYTHON, "-m", "lvbundle")
ON_CPU = ("--device", "cpu")


def time_loaded(study: Path, repeats: int) -> float:
    """Returns the peer's seconds."""
    times = json.loads(measured(PYTHON, Path(__file__).with_name("benchmark_loaded.py"), study, str(repeats)).printed)
    frames, peer_s, own_s = (times.pop(key) for key in ("frames", "peer", "analyze"))
    print(f"  {'peer':22}{peer_s:6.2f} s for {frames} frames")
    print(f"  {'analyze(), loaded':22}{own_s:6.2f} s, {own_s / peer_s:.2f} of the peer's")
    print(*(f"    {stage:20}{stage_s:6.2f} s" for stage, stage_s in times.items()), sep="\n")
    return float(peer_s)


def time_cold(study: Path, out: Path, peer_s: float, interfaces: bool) -> None:
    analyze = (*COMMAND, "analyze", study, *ON_CPU, "-o")
    commands: dict[str, tuple[str | Path, ...]] = {"lvbundle analyze": (*analyze, out / "command")}
    if interfaces:
        api = "import sys, lvbundle; lvbundle.analyze(sys.argv[1], device='cpu')"
        bundle = ("-m", "monai.bundle", "run", "inference", "--config_file", BUNDLE_ROOT / "configs" / "inference.json")
        commands |= {
            "lvbundle measure": (*COMMAND, "measure", out / "command"),
            "analyze()": (PYTHON, "-c", api, study),
            "bundle command": (PYTHON, *bundle, "--dataset_dir", study, "--output_dir", out / "bundle", *ON_CPU),
        }
    if interfaces and not study.name.endswith(".nii.gz"):
        commands["with --dicom"] = (*analyze, out / "dicom", "--dicom")
        if (BUNDLE_ROOT / ".venv-deploy").exists():
            app = (BUNDLE_ROOT / "run", "--deploy", "python", BUNDLE_ROOT / "bundle" / "app")
            commands["Deploy app"] = (*app, "-i", study, "-o", out / "app")
    for name, command in commands.items():
        cost = measured(*command)
        share = f"{cost.wall_s / peer_s:.2f} of `import monai` and the peer"
        print(f"  {name:22}{cost.wall_s:6.2f} s cold, {share}, {cost.peak_gb:.2f} GB", flush=True)


def time_cohort(cohort: Path, studies: int, peer_s: float) -> None:
    cost = measured(*COMMAND, "analyze", cohort, *ON_CPU, "-o", cohort.with_name("results"))
    rate = f"{3600 * studies / cost.wall_s:.0f} an hour, {peer_s * studies / cost.wall_s:.2f} times the peer's"
    print(f"  {f'cohort of {studies}':22}{cost.wall_s:6.1f} s cold, {rate}, {cost.peak_gb:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="*", default=[""], metavar="WORD", help="the synthetic studies so named")
    parser.add_argument("--study", type=Path, nargs="+", default=[], help="also time these")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--interfaces", action="store_true", help="every interface, not only `lvbundle analyze`")
    parser.add_argument("--cohort", type=int, default=20, metavar="N", help="of the usual study; 0 for none")
    parser.add_argument("--data", type=Path, help="also time the evaluation of its acdc/datalist.json")
    arguments = parser.parse_args()
    help_s, import_s = (
        median(measured(*command).wall_s for _ in range(3))
        for command in ((*COMMAND, "--help"), (PYTHON, "-c", "import monai"))
    )
    print(f"{'lvbundle --help':24}{help_s:6.2f} s\n{'import monai':24}{import_s:6.2f} s")
    synthetic = [name for name in benchmark_studies.STUDIES if any(word in name for word in arguments.only)]
    # Written in a process of its own, since a child's peak memory starts from its parent's.
    with multiprocessing.Pool(1) as writer:
        for name in (*synthetic, *arguments.study):
            print(name)
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "study")
                study = name if isinstance(name, Path) else writer.apply(benchmark_studies.write, [name, folder])
                peer_s = time_loaded(study, arguments.repeats)
                time_cold(study, Path(scratch), import_s + peer_s, arguments.interfaces)
                if name == benchmark_studies.USUAL and arguments.cohort:
                    cohort = writer.apply(benchmark_studies.cohort, [Path(scratch, "cohort"), arguments.cohort])
                    time_cohort(cohort, arguments.cohort, peer_s)
    if arguments.data:
        with tempfile.TemporaryDirectory() as scratch:
            cost = measured(*COMMAND, "evaluate", arguments.data / "acdc" / "datalist.json", *ON_CPU, "-o", scratch)
        print(f"{'lvbundle evaluate':24}{cost.wall_s:6.1f} s cold, {cost.peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
