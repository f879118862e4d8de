"""What a command costs, from a cold start. Linux only."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    printed: str
    wall_s: float
    cpu_s: float
    peak_gb: float
    """No less than the caller's own, which a child starts from."""


def measured(*command: str | Path) -> Cost:
    start_s = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
        printed = process.stdout.read().decode() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"It failed: {printed}{log.read()}")
    return Cost(printed, time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
