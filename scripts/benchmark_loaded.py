"""One study in a process that has loaded everything: `lvbundle.analyze()` by turns with the peer, then its stages.

`benchmark.py` runs this, and reads the JSON that it prints.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from monai.networks.nets import UNet

import lvbundle
from lvbundle import pipeline
from lvbundle.combined import CombinedMethod
from lvbundle.export import export_dicom
from lvbundle.io import case_files
from lvbundle.unet import method
from lvbundle.unet.stack_model import StackModel

PEER_BATCHES = (1, 2, 4, 8, 16)
STAGES: dict[str, tuple[object, str]] = {
    "pipeline": (pipeline.Pipeline, "__call__"),
    "locate": (method, "locate"),
    "every phase": (StackModel, "quick_outlines"),
    "ED and ES": (StackModel, "close_outlines"),
    "second opinion": (CombinedMethod, "_judged"),
    "long axes": (method, "with_long_axes"),
}


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def bare_network() -> Callable[[int], None]:
    """The network of MONAI's ventricular_short_axis_3label on so many frames, in the batches that suit it best."""
    network = UNet(2, 1, 4, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2).eval()
    images = torch.randn(max(PEER_BATCHES), 1, 256, 256)

    @torch.inference_mode()
    def run(frames: int, batch: int) -> None:
        for first in range(0, frames, batch):
            network(images[: min(batch, frames - first)])

    best = min(PEER_BATCHES, key=lambda batch: min(seconds(lambda: run(len(images), batch)) for _ in range(3)))
    return lambda frames: run(frames, best)


def time_stages(study: str) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start = time.perf_counter()
            value = function(*arguments)
            spent[stage] += time.perf_counter() - start
            return value

        return run

    for stage, (owner, name) in STAGES.items():
        patch.object(owner, name, timed(stage, getattr(owner, name))).start()
    total = seconds(lambda: lvbundle.analyze(study, device="cpu"))
    patch.stopall()
    within = spent.pop("pipeline")
    return {"analyze": total, "read": total - within, **spent, "the rest": within - sum(spent.values())}


def time_outputs(result: lvbundle.Result) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, mask = Path(scratch), case_files.label_map(result.study, result.contours)
        times = {
            "write": seconds(lambda: case_files.write_case(result, "study", folder)),
            "of which report": seconds(lambda: case_files.case_report(result, "study", False, None)),
        }
        if result.study.container:
            times["DICOM export"] = seconds(lambda: export_dicom(result, mask, "study", folder / "dicom", False))
    return times


def main(study: str, repeats: int) -> None:
    result, peer = lvbundle.analyze(study, device="cpu"), bare_network()
    frames = result.study.phases * (len(result.study.short_axis) + len(result.mitral_points_mm))
    runs = [{"peer": seconds(lambda: peer(frames))} | time_stages(study) | time_outputs(result) for _ in range(repeats)]
    print(json.dumps({"frames": frames} | {key: median(run[key] for run in runs) for key in runs[0]}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
