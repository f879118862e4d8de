"""The summary page's pictures, drawn in its millimetres with y downwards."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Wedge
from matplotlib.ticker import MaxNLocator

from lvbundle.derived import SEGMENTS
from lvbundle.export.labels import BORDERS, outlines_mm
from lvbundle.io.overview import slice_label
from lvbundle.io.plots import GREY
from lvbundle.io.sheet import as_grey
from lvbundle.raster import frames_on
from lvbundle.report.charts import BULLS_EYES
from lvbundle.result import Result
from lvbundle.study import Cine, Plane

Box = tuple[float, float, float, float]
"""Left, top, width and height."""
TILE_PIXELS, TILE_GAP, CAPTION, SURROUNDINGS = 128, 0.5, 5.0, 1.15
LEGEND_STEP, SMALL_POINTS = 27, 6.5
EYES = {"ed_thickness_mm": "Wall thickness at ED", "thickening_percent": "Wall thickening"}
"""Those of the report's that fit, with their titles."""


def draw_slices(page: Axes, result: Result, mask: np.ndarray, box: Box) -> None:
    """Every slice at ED and ES, all turned as the middle one is."""
    left, top, width, height = box
    study, named, count = result.study, result.phases.named, len(result.study.short_axis)
    steps = {n: min(width / n, (height / len(named) - CAPTION) / math.ceil(count / n)) for n in range(1, count + 1)}
    columns, step = max(steps.items(), key=lambda each: each[1])
    outlines = {(i, phase): outlines_mm(result, mask, i, phase) for i in range(count) for phase in named.values()}
    view = _view(result, [(i, each) for (i, _), found in outlines.items() for own in found.values() for each in own])
    size, rows = step - TILE_GAP, math.ceil(count / columns)
    for place, border in enumerate(each for each in BORDERS if any(each in found for found in outlines.values())):
        x = left + width - (len(BORDERS) - place) * LEGEND_STEP
        page.plot([x, x + 3], [top + 2.7] * 2, color=np.divide(border.colour, 255), linewidth=1.5)
        page.text(x + 4, top + 3.5, border.name, size=SMALL_POINTS)
    for end, phase in named.items():
        page.text(left, top + 3.5, f"{end} (phase {phase})", weight="bold")
        for index, cine in enumerate(study.short_axis):
            x, y = left + index % columns * step, top + CAPTION + index // columns * step
            grey = frames_on(Cine(cine.frames[[phase]] - cine.frames[phase].min(), cine.plane), view)[0].T
            extent = (x, x + size, y + size, y)
            page.imshow(np.dstack([as_grey(grey, grey)] * 3), extent=extent, interpolation="none", aspect="auto")
            for border, polygons in outlines[index, phase].items():
                pixels = [view.to_plane(cine.plane.to_patient(each)) / view.pixel_mm + 0.5 for each in polygons]
                on_page = [each * size / TILE_PIXELS + (x, y) for each in pixels]
                colour = np.divide(border.colour, 255)
                page.add_collection(PolyCollection(on_page, facecolor="none", edgecolor=colour, linewidth=0.6))
            label = slice_label(result, index, phase, "  ")
            backing = {"facecolor": "black", "linewidth": 0, "pad": 0.6}
            page.text(x + 0.4, y + 0.4, label, size=min(5.5, size / 3), color="white", va="top", bbox=backing)
        top += CAPTION + rows * step


def _view(result: Result, polygons_mm: list[tuple[int, np.ndarray]]) -> Plane:
    """A square that holds these polygons, each of which comes with its cine's index."""
    planes = [cine.plane for cine in result.study.short_axis]
    middle = planes[len(planes) // 2]
    points_mm = np.concatenate([middle.to_plane(planes[index].to_patient(each)) for index, each in polygons_mm])
    side_mm = SURROUNDINGS * float(np.ptp(points_mm, axis=0).max())
    corner_mm = (points_mm.min(axis=0) + points_mm.max(axis=0) - side_mm) / 2
    return Plane(middle.to_patient(corner_mm), middle.axes, (side_mm / TILE_PIXELS,) * 2, (TILE_PIXELS,) * 2)


def draw_curve(page: Axes, result: Result, box: Box) -> None:
    left, top, width, height = box
    page.text(left, top + 2, "LV cavity volume (mL) by phase", weight="bold")
    axes = page.inset_axes((left + 8, top + 5, width - 8, height - 10), transform=page.transData)
    curve_ml = result.left_ventricle.volume_curve_ml
    axes.plot(curve_ml, color=np.divide(BORDERS[0].colour, 255))
    for end, phase in result.phases.named.items():
        axes.plot(phase, curve_ml[phase], "o", color="black", markersize=3)
        axes.annotate(end, (phase, curve_ml[phase]), (0, -10), textcoords="offset points", ha="center", size=7)
    axes.set_ylim(0, 1.05 * max(curve_ml))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.tick_params(labelsize=SMALL_POINTS, length=2)
    axes.spines[["top", "right"]].set_visible(False)


def draw_bulls_eyes(page: Axes, result: Result, box: Box) -> None:
    """As seen from the apex, with the base outermost."""
    left, top, width, height = box
    if (segments := result.measures.segments) is None:
        page.text(left + width / 2, top + height / 2, "No bull's-eye; the notes say why.", ha="center", color=GREY)
        return
    radius = (height - 8) / 2
    ring = radius / 3.6
    for place, (field, title) in enumerate(EYES.items()):
        _, unit, deepest, decimals = BULLS_EYES[field]
        x, y = left + (place + 0.5) * width / len(EYES), top + height - radius
        page.text(x, top + 2, f"{title} ({unit})", weight="bold", ha="center")
        page.text(x, y - radius - 1, "anterior", size=SMALL_POINTS, color=GREY, ha="center")
        page.text(x - radius - 2, y, "septal", size=SMALL_POINTS, color=GREY, ha="center", va="center", rotation=90)
        for sector, segment in zip(SEGMENTS, segments, strict=True):
            value, outer = getattr(segment, field), radius - sector.ring * ring
            degrees, half = -90 - sector.middle_degrees, sector.width_degrees / 2
            colour = colormaps["Blues"](0.6 * np.clip(value / deepest, 0, 1))
            page.add_artist(
                Wedge((x, y), outer, degrees - half, degrees + half, width=ring, fc=colour, ec=GREY, lw=0.4)
            )
            middle = complex(x, y) + (outer - ring / 2) * np.exp(1j * np.radians(degrees))
            page.text(middle.real, middle.imag, f"{value:z.{decimals}f}", size=5.5, ha="center", va="center")
