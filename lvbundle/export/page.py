"""The one-page summary, as a PDF. Lengths are millimetres from the page's top left corner."""

import io
import textwrap
import threading
from collections.abc import Sequence

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lvbundle.derived import CONVENTIONS, readings
from lvbundle.derived.scalars import LEFT
from lvbundle.export import notes
from lvbundle.export.instances import CAUTION, PRODUCT
from lvbundle.export.pictures import draw_bulls_eyes, draw_curve, draw_slices
from lvbundle.io.cases import printable
from lvbundle.io.dicom.cines import group_by
from lvbundle.io.plots import BLUE, GREY, VERMILION
from lvbundle.result import Result

TITLE = "Cardiac function from cine MR"
PAGE, MARGIN = (210, 297), 14
"""A4."""
WIDTH = PAGE[0] - 2 * MARGIN
POINTS, SMALL_POINTS = 8.0, 6.5
LINE_PER_POINT, LETTER_PER_POINT = 0.5, 0.195
COLUMNS, GUTTER, CHART_HEIGHT = 3, 5, 44
MOST_FLAG_LINES, MOST_NOTE_LINES = 9, 14
_STYLE = {"text.parse_math": False, "font.size": POINTS}
_DRAWING = threading.Lock()
"""matplotlib's style belongs to the whole process."""


def summary_pdf(result: Result, mask: np.ndarray, name: str, patient: str) -> bytes:
    file = io.BytesIO()
    with _DRAWING, matplotlib.style.context(["default", _STYLE]):  # Not the user's own, which may send text to TeX.
        figure = Figure(figsize=(PAGE[0] / 25.4, PAGE[1] / 25.4))
        page = figure.add_axes((0, 0, 1, 1), xlim=(0, PAGE[0]), ylim=(PAGE[1], 0), autoscale_on=False)
        page.set_axis_off()
        top = _table(page, result, _verdict(page, result, _heading(page, name, patient)) + 4)
        charts = _footnotes(page, result) - CHART_HEIGHT - 3
        draw_slices(page, result, mask, (MARGIN, top, WIDTH, charts - top - 4))
        draw_curve(page, result, (MARGIN, charts, 0.42 * WIDTH, CHART_HEIGHT))
        draw_bulls_eyes(page, result, (MARGIN + 0.46 * WIDTH, charts, 0.54 * WIDTH, CHART_HEIGHT))
        figure.savefig(file, format="pdf", metadata={"Title": TITLE, "Creator": PRODUCT})
    return file.getvalue()


def _heading(page: Axes, name: str, patient: str) -> float:
    page.text(MARGIN, MARGIN + 2, TITLE, size=14, weight="bold")
    page.text(MARGIN + WIDTH, MARGIN + 2, CAUTION, ha="right", color=GREY)
    lines = [line for text in (patient, f"Case: {name}") for line in _wrapped([text], POINTS, 2, "...")]
    return _write(page, lines, MARGIN + 8, POINTS)


def _verdict(page: Axes, result: Result, top: float) -> float:
    flags = result.quality.flags
    verdict, colour = ("Quality: needs review", VERMILION) if flags else ("Quality: ok, no check raised a flag", BLUE)
    page.text(MARGIN, top + 3, verdict + ". Edited by a reader" * bool(result.edits), size=11, weight="bold", c=colour)
    sentences = [*notes.edits(result), *(f"• {flag.message}" for flag in flags)]
    lines = _wrapped(sentences, POINTS, MOST_FLAG_LINES, f"... The structured report lists all {len(flags)} flags.")
    return _write(page, lines, top + 8, POINTS)


def _table(page: Axes, result: Result, top: float) -> float:
    """Each group of measures goes to the shortest column."""
    step, width, bottoms = POINTS * LINE_PER_POINT, (WIDTH + GUTTER) / COLUMNS, [top] * COLUMNS
    for group in group_by(readings(result), lambda reading: reading.scalar.group):
        column, title = int(np.argmin(bottoms)), group[0].scalar.group
        left, right, y = MARGIN + column * width, MARGIN + (column + 1) * width - GUTTER, bottoms[column]
        page.text(left, y, title, weight="bold")
        page.plot([left, right], [y + 1.2] * 2, color=GREY, linewidth=0.5)
        for row, reading in enumerate(group, 1):
            line = y + 0.6 + row * step
            page.text(left, line, reading.scalar.label, size=7)
            page.text(right - 11.5, line, reading.text, ha="right", size=7.5, weight="bold" if title == LEFT else None)
            page.text(right - 10.5, line, reading.scalar.unit, size=SMALL_POINTS, color=GREY)
        bottoms[column] = y + (len(group) + 1.8) * step
    return max(bottoms) - step


def _footnotes(page: Axes, result: Result) -> float:
    """Returns their top."""
    made = result.provenance
    sentences = [
        " ".join(CONVENTIONS),
        " ".join(notes.basis(result)),
        f"{PRODUCT} {made.version}, method {made.method}, volumes by {made.volume_rule}, "
        f"weights {made.weights_sha256[:12]}.",
        *(f"Not measured. {sentence}" for sentence in notes.omissions(result)),
    ]
    lines = _wrapped(sentences, SMALL_POINTS, MOST_NOTE_LINES, "... The structured report has the rest.")
    top = PAGE[1] - MARGIN - (len(lines) - 1) * SMALL_POINTS * LINE_PER_POINT
    _write(page, lines, top, SMALL_POINTS)
    return top - SMALL_POINTS * LINE_PER_POINT


def _wrapped(sentences: Sequence[str], points: float, most_lines: int, rest: str) -> list[str]:
    letters = int(WIDTH / (points * LETTER_PER_POINT))
    lines = [line for sentence in sentences for line in textwrap.wrap(printable(sentence), letters)]
    return lines if len(lines) <= most_lines else [*lines[: most_lines - 1], rest]


def _write(page: Axes, lines: Sequence[str], top: float, points: float) -> float:
    """Returns where another line would go."""
    for number, line in enumerate(lines):
        page.text(MARGIN, top + number * points * LINE_PER_POINT, line, size=points)
    return top + len(lines) * points * LINE_PER_POINT
