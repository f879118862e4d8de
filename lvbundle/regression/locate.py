"""Finding the ventricle, its size and its rough extent, from two phases (T2, T3)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from lvbundle.errors import InputError
from lvbundle.measure import base_and_apex_mm
from lvbundle.networks.inputs import HEART_RADIUS_MM, fov_zoom, heart_radius_mm
from lvbundle.parallel import side_by_side
from lvbundle.refine.extent import ventricle_run
from lvbundle.regression.slice_model import SliceModel
from lvbundle.result import ENDO, EPI, area_mm2, centroid_offset_mm, equivalent_radius_mm
from lvbundle.study import Study
from lvbundle.views import start_point_mm

PROBES = 5
PROBED_PHASES = 6
SEARCH_STEP_MM = 60.0
CHILD_ZOOM = 2.0
SAME_HEART_MM = 30.0
CONVINCING, LEAST_SUPPORT = 0.7, 0.3
"""The share of probed slices that agree on a ventricle, to stop searching and to go on at all."""
ZOOM_RANGE = (0.5, 5.0)
ZOOM_TOLERANCE = 0.1
"""The survey is repeated if its zoom was off by more. The networks were trained with up to 15%."""
NO_HEART = "No left ventricle was found in the stack; check that it is a short-axis cine with its true pixel spacing."


@dataclass(frozen=True, eq=False)
class Survey:
    """A quick look at every slice."""

    zoom: float
    """Brings this heart to the size that the networks know."""
    anchor: int
    """A slice that surely holds the ventricle."""
    centres_mm: np.ndarray
    """[slice, 2]"""
    radii_mm: np.ndarray
    """[slice, phase, ENDO or EPI, angle]"""
    logits: np.ndarray
    """[slice, phase]"""
    phases: Sequence[int] = ()
    """Which of the study's phases those are."""

    @property
    def fullest_phase(self) -> int:
        return self.phases[int(area_mm2(self.radii_mm[self.lasting, :, ENDO]).sum(axis=0).argmax())]

    @property
    def run(self) -> range:
        """The slices that hold the ventricle in some phase."""
        return ventricle_run(self.logits.max(axis=1), self.anchor)

    @property
    def middle(self) -> int:
        return self.run[len(self.run) // 2]

    @property
    def lasting(self) -> range:
        """Those that hold it in every phase."""
        return ventricle_run(self.logits.min(axis=1), self.anchor)

    @property
    def outer_mm(self) -> np.ndarray:
        """The epicardial radius of each slice of the run, at its largest."""
        return equivalent_radius_mm(self.radii_mm[self.run, :, EPI]).max(axis=1)

    @property
    def base_first(self) -> bool:
        """The ventricle tapers towards its apex."""
        outer = self.outer_mm
        return bool((np.arange(len(outer)) - (len(outer) - 1) / 2) @ outer <= 0)

    def fractions(self, study: Study) -> np.ndarray:
        """Where each slice lies from the apex (0) to the base (1) of the run."""
        base, apex = base_and_apex_mm(study, self.run, self.base_first)
        return (study.positions_mm - apex) / (base - apex)


def locate(study: Study, models: Sequence[SliceModel]) -> Survey:
    """Search, then let the heart that was found set the zoom, whatever the field of view suggested."""
    anchor, centre_mm, zoom = _search(study, models)
    phases = _extreme_phases(models[anchor], centre_mm, zoom)
    models = [model.at(phases) for model in models]
    for _ in range(3):
        survey = _survey(models, anchor, centre_mm, zoom)
        zoom = _zoom_for(heart_radius_mm(survey.outer_mm))
        if abs(zoom / survey.zoom - 1) < ZOOM_TOLERANCE:
            break
        anchor = survey.middle
        centre_mm = survey.centres_mm[anchor]
    if len(survey.run) < 2:
        raise InputError(NO_HEART)
    return replace(survey, zoom=zoom, phases=phases)


def carried(point_mm: np.ndarray, source: SliceModel, target: SliceModel) -> np.ndarray:
    """In-plane points of one slice, in another's."""
    return target.plane.to_plane(source.plane.to_patient(point_mm))


def outwards(first: int, last: int, within: range) -> Iterator[tuple[int, int]]:
    """Each slice beyond `first` and `last`, nearest first, with its neighbour on the inner side."""
    yield from ((index, index + 1) for index in range(first - 1, within.start - 1, -1))
    yield from ((index, index - 1) for index in range(last + 1, within.stop))


def _zoom_for(radius_mm: float) -> float:
    return float(np.clip(HEART_RADIUS_MM / max(radius_mm, 1.0), *ZOOM_RANGE))


def _look(model: SliceModel, starts_mm: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres, coarse radii and the two networks' mean presence logit."""
    centres, centre_logits = model.centres(starts_mm, zoom)
    radii, boundary_logits = model.radii(centres, zoom, coarse=True)
    return centres + centroid_offset_mm(radii[:, ENDO]), radii, (centre_logits + boundary_logits) / 2


def _search(study: Study, models: Sequence[SliceModel]) -> tuple[int, np.ndarray, float]:
    """A slice, the ventricle's centre in it, and a zoom. C0 is tried first, then the whole image."""
    probed = np.unique(np.round(np.linspace(0.2, 0.75, PROBES) * (len(models) - 1)).astype(int))
    probes = [models[index].at([0]) for index in probed]
    first_zoom = fov_zoom(probes[0].plane.shape, probes[0].plane.pixel_mm)
    attempts = [(first_zoom, False), *((zoom, True) for zoom in dict.fromkeys((1.0, first_zoom, CHILD_ZOOM)))]

    best_support, best = LEAST_SUPPORT, None
    for zoom, everywhere in attempts:
        looks = side_by_side(partial(_probe, study, zoom, everywhere), probes, probes[0].frames.device)
        centres, radii, logits = (np.concatenate(part) for part in zip(*looks, strict=True))
        places = np.array([carried(centre, probe, probes[0]) for centre, probe in zip(centres, probes, strict=True)])
        agree = np.linalg.norm(places[:, None] - places, axis=-1) < SAME_HEART_MM / zoom
        supports = agree @ expit(logits) / len(probes) * (logits > 0)
        chosen = int(np.argmax(supports + 1e-3 * logits))
        if supports[chosen] > best_support:
            sizes = equivalent_radius_mm(radii[agree[chosen] & (logits > 0), EPI])
            best_support, best = (supports[chosen], (int(probed[chosen]), centres[chosen], _zoom_for(sizes.max())))
        if best_support > CONVINCING:
            break
    if best is None:
        raise InputError(NO_HEART)
    return best


def _extreme_phases(model: SliceModel, centre_mm: np.ndarray, zoom: float) -> list[int]:
    """Roughly ED and ES, in order of time, judged by one slice."""
    phases = np.unique(np.arange(PROBED_PHASES) * len(model) // PROBED_PHASES)
    if len(phases) > 2:
        radii_mm, logits = model.at(phases.tolist()).radii(np.tile(centre_mm, (len(phases), 1)), zoom, coarse=True)
        areas = area_mm2(radii_mm[:, ENDO]) * expit(logits)  # At ES, a basal slice may show the atrium.
        phases = np.sort(phases[areas.argsort()[[0, -1]]])
    return phases.tolist()


def _probe(study: Study, zoom: float, everywhere: bool, model: SliceModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    start = _likeliest_start(model, zoom) if everywhere else start_point_mm(model.plane, study.long_axis)[None]
    return _look(model, model.centres(start, zoom)[0], zoom)


def _likeliest_start(probe: SliceModel, zoom: float) -> np.ndarray:
    counts = np.ceil(probe.plane.extent_mm * zoom / SEARCH_STEP_MM).astype(int)
    starts = (np.indices(counts).reshape(2, -1).T + 0.5) / counts * probe.plane.extent_mm
    centres, logits = probe.centres(starts, zoom)
    return centres[[logits.argmax()]]


def _survey(models: Sequence[SliceModel], anchor: int, centre_mm: np.ndarray, zoom: float) -> Survey:
    centres, radii, logits = {anchor: centre_mm}, {}, {}

    def walk(steps: Iterable[tuple[int, int]]) -> None:
        for index, inner in steps:
            model = models[index]
            start = carried(centres[inner], models[inner], model)
            found, radii[index], logits[index] = _look(model, np.tile(start, (len(model), 1)), zoom)
            present = logits[index] > 0
            centres[index] = np.median(found[present], axis=0) if present.any() else start

    walk([(anchor, anchor)])
    sides = (outwards(anchor, anchor, side) for side in (range(anchor + 1), range(anchor, len(models))))
    side_by_side(walk, sides, models[0].frames.device)
    centres_mm, radii_mm, evidence = (np.array([part[i] for i in sorted(part)]) for part in (centres, radii, logits))
    return Survey(zoom, anchor, centres_mm, radii_mm, evidence)
