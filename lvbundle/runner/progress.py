"""How far a run is and the time left: a bar in a terminal, and a line now and then in a log."""

import sys
from time import monotonic

from tqdm import tqdm

LINE_EVERY_S = 30


class Progress:
    def __init__(self, title: str, studies: int | None = None) -> None:
        """Without a number of studies, the work is counted in shares of 1."""
        self._title, self._studies = title, studies
        self._done, self._failed, self._skipped, self._skipping_s = 0.0, 0, 0.0, 0.0
        self._start = self._last = self._last_line = monotonic()
        self._bar = tqdm(
            desc=self._text(), total=studies or 1, disable=None, leave=False, miniters=0, bar_format="{desc} |{bar}|"
        )

    def advance(self, amount: float = 1, *, skipped: bool = False, failed: bool = False) -> None:
        now = monotonic()
        amount = min(amount, (self._studies or 1) - self._done)
        self._done += amount
        self._failed += failed
        if skipped:
            self._skipped += amount
            self._skipping_s += now - self._last
        self._last = now
        if not self._bar.disable:
            self._bar.set_description_str(self._text(), refresh=False)
            self._bar.update(amount)
        elif now - self._last_line >= LINE_EVERY_S:
            self._last_line = now
            say(self._text())

    def close(self) -> None:
        self._bar.close()

    def _text(self) -> str:
        parts = [f"{self._done:.0f} of {self._studies}" if self._studies else f"{self._done:.0%}"]
        parts += [f"{self._failed} failed"] * bool(self._failed)
        # A resumed run skips quickly, which says nothing of the studies that remain.
        if (worked := self._done - self._skipped) and (left := (self._studies or 1) - self._done):
            left_s = left * (self._last - self._start - self._skipping_s) / worked
            parts.append(f"about {tqdm.format_interval(left_s)} left")
        return f"{self._title}: {', '.join(parts)}"


def say(line: str) -> None:
    """Above the bar, if there is one."""
    tqdm.write(f"lvbundle: {line}", file=sys.stderr)
