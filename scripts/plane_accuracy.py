"""Measure what the mitral plane does for the volumes of phantoms, given the contours and points in each image.

python scripts/plane_accuracy.py
"""

from dataclasses import replace

import numpy as np

from lvbundle.measure import measure
from lvbundle.phantom import Phantom, truth
from lvbundle.refine.breath_hold import View
from lvbundle.refine.mitral_plane import cut_at_mitral_plane
from lvbundle.result import Contours
from lvbundle.study import Cine, Grid, Role, Study

VIEWS: dict[Role, str] = {"two_chamber": "2CH", "four_chamber": "4CH"}
ENDS = [0, 1]
"""ED and ES of a phantom with four phases."""
TRIALS = 100
HABIT_MM, WAVE_MM, SLICE_SHIFT_MM = 1.0, 0.6, 1.2
"""Standard deviations of the simulated errors: of a whole outline, of each wave in it or radius, of a centre."""


def scene(
    slice_distance_mm: float, fraction: float, displacements_mm: np.ndarray
) -> tuple[Phantom, Study, Contours, dict[Role, View]]:
    """A stack moved by a fraction of a slice, and long axes in which the heart lies displaced, [view, 3]."""
    phantom = Phantom(phases=4, slice_distance_mm=slice_distance_mm, slices=round(110 / slice_distance_mm) + 2)
    shift_mm = -fraction * slice_distance_mm * phantom.axes[2]
    planes = [replace(plane, origin_mm=plane.origin_mm + shift_mm) for plane in phantom.short_axis_planes]
    grid = Grid(np.eye(4), (1, 1, len(planes)), tuple(range(len(planes))))
    study = Study(tuple(Cine(np.zeros((phantom.phases, 1, 1)), plane) for plane in planes), slice_distance_mm, grid)
    views = {
        role: truth.view(phantom, phantom.long_axis_planes[name], displaced_mm)
        for (role, name), displaced_mm in zip(VIEWS.items(), displacements_mm, strict=True)
    }
    return phantom, study, truth.slice_contours(phantom, study), views


def error_percent(phantom: Phantom, study: Study, contours: Contours) -> float:
    """The larger of EDV's and ESV's."""
    ratios = np.divide(measure(study, contours)[0].volume_curve_ml, phantom.volume_curve_ml)
    return 100 * np.abs(ratios[ENDS] - 1).max()


def _rough_view(view: View, random: np.random.Generator) -> View:
    outwards = view.outlines_mm - view.outlines_mm.mean(axis=1, keepdims=True)
    outwards /= np.linalg.norm(outwards, axis=-1, keepdims=True)
    turn = np.linspace(0, 2 * np.pi, outwards.shape[1])[:, None]
    waves = sum(random.normal(0, WAVE_MM) * np.cos(order * turn + random.uniform(0, 7)) for order in (1, 2, 3, 5, 7))
    return replace(view, outlines_mm=view.outlines_mm + outwards * (random.normal(0, HABIT_MM) + waves))


def _rough_contours(contours: Contours, random: np.random.Generator) -> Contours:
    slices, phases = contours.shares.shape
    radii_mm = contours.radii_mm + random.normal(0, WAVE_MM, (slices, phases, 1, 1)) * (contours.radii_mm > 0)
    centres_mm = contours.centres_mm + random.normal(0, SLICE_SHIFT_MM, (slices, 1, 2))
    return replace(contours, centres_mm=centres_mm, radii_mm=radii_mm.clip(min=0))


def main() -> None:
    random = np.random.default_rng(0)
    print("outlines, displaced by up to: mean and largest error in % with the plane, and without; share flagged")
    for rough in (False, True):
        for most_mm in (0, 10):
            rows = []
            for _ in range(TRIALS):
                directions = random.normal(size=(len(VIEWS), 3))
                lengths_mm = random.uniform(0, most_mm, (len(VIEWS), 1))
                displacements_mm = lengths_mm * directions / np.linalg.norm(directions, axis=1, keepdims=True)
                phantom, study, contours, views = scene(random.uniform(6, 12), random.random(), displacements_mm)
                if rough:
                    contours = _rough_contours(contours, random)
                    views = {role: _rough_view(view, random) for role, view in views.items()}
                cut, _, _, flags = cut_at_mitral_plane(study, contours, views, ENDS, base_first=True, zoom=1.0)
                rows.append([*(error_percent(phantom, study, each) for each in (cut, contours)), bool(flags)])
            (mean, mean_without, flagged), (worst, worst_without, _) = np.mean(rows, axis=0), np.max(rows, axis=0)
            figures = " ".join(f"{value:6.2f}" for value in (mean, worst, mean_without, worst_without, flagged))
            print(f"{'rough' if rough else 'true':5} {most_mm:2} mm: {figures}")


if __name__ == "__main__":
    main()
