"""The method from end to end: locate, trace from the middle outwards (T11), then decide where the ventricle ends."""

from collections.abc import Iterator, Sequence

import numpy as np

from lvbundle.measure import slab_edges_mm
from lvbundle.networks import Networks
from lvbundle.regression.extent import LEAST_EVIDENCE, nested, slice_shares, ventricle_run
from lvbundle.regression.locate import Survey, carried, locate, outwards
from lvbundle.regression.long_axis import axis_fractions, find_landmarks
from lvbundle.regression.presence import appearance, basal_logits, landmark_logits
from lvbundle.regression.settings import RegressionSettings
from lvbundle.regression.slice_model import SliceModel
from lvbundle.regression.tracing import Trace, Tracer
from lvbundle.result import ENDO, EPI, Contours, Segmentation, area_mm2
from lvbundle.study import Flag, Study

BASAL_SIDE = 0.7
"""Slices beyond this fraction of the axis are judged by their shape too."""
SURE, CLOSE_CALL = 3.0, 0.5
"""Presence logits that leave little doubt, and much."""
STORED_DECIMALS = 3


class RegressionMethod:
    """Turns a study into contours with LM, CTR and MB."""

    def __init__(self, networks: Networks, settings: RegressionSettings | None = None) -> None:
        self.networks = networks
        self.settings = settings or RegressionSettings()

    def __call__(self, study: Study) -> Segmentation:
        models = [SliceModel.of(cine, self.networks) for cine in study.short_axis]
        survey = locate(study, models)
        landmarks, series, flags = find_landmarks(study, survey, self.networks, self.settings)
        fractions = _fractions_from_stack(study, survey) if landmarks is None else axis_fractions(study, landmarks)
        traces = self._trace_outwards(study, models, survey, fractions)

        # Slices that were not traced keep the survey's centre and have no radii.
        centres = survey.centres_mm[:, None].repeat(study.phases, axis=1)
        radii = np.zeros((len(models), *traces[survey.anchor].radii_mm.shape))
        for index, trace in traces.items():
            centres[index], radii[index] = trace.centres_mm, trace.radii_mm

        filling = _filling(radii, survey.lasting)
        ends = [int(filling.argmax()), int(filling.argmin())]
        logits = _evidence(study, models, traces, ends, fractions, survey.zoom)
        if landmarks is not None:
            logits += landmark_logits(study, landmarks, ends, survey.zoom)
        logits = np.array(nested(*logits))
        ed_run, es_run = (ventricle_run(phase, survey.middle, survey.base_first) for phase in logits)
        shares = slice_shares(len(models), ed_run, es_run, _filling(radii, es_run))

        contours = Contours(*(values.round(STORED_DECIMALS) for values in (centres, radii, shares)))
        doubts = _doubts(study, traces, ends, (ed_run, es_run), logits, survey.base_first)
        return Segmentation(contours, landmarks, series, (*flags, *doubts))

    def _trace_outwards(
        self, study: Study, models: Sequence[SliceModel], survey: Survey, fractions: np.ndarray
    ) -> dict[int, Trace]:
        settings, run = self.settings, survey.run
        tracer = Tracer(settings, survey.zoom, study.periodic)
        middle = [index for index in run if settings.apical_below <= fractions[index] <= settings.basal_above]
        first, last = min([*middle, survey.anchor]), max([*middle, survey.anchor])
        r95_mm = float(np.percentile(survey.radii_mm[first : last + 1, :, EPI], 95))

        traces = {}
        for index in range(first, last + 1):
            starts = np.tile(survey.centres_mm[index], (study.phases, 1))
            traces[index] = tracer.trace(models[index], starts, settings.basal_mask * r95_mm, mask_ctr=False)
        for index, inner in outwards(first, last, range(max(run.start - 1, 0), min(run.stop + 1, len(models)))):
            mask = settings.basal_mask
            if fractions[index] < settings.apical_below:
                mask = float(np.interp(fractions[index], (0, settings.apical_below), settings.apical_mask))
            starts = carried(traces[inner].centres_mm, models[inner], models[index])
            traces[index] = tracer.trace(models[index], starts, mask * r95_mm, mask_ctr=True)
        return traces


def _fractions_from_stack(study: Study, survey: Survey) -> np.ndarray:
    """Without long axes, the axis is as long as the run of slices that show the ventricle."""
    base, apex = slab_edges_mm(study)[[survey.run.start, survey.run.stop]][:: 1 if survey.base_first else -1]
    return (study.positions_mm - apex) / (base - apex)


def _filling(radii_mm: np.ndarray, lasting: range) -> np.ndarray:
    """[phase], from 0 at ES to 1 at ED, judged by the slices that hold the ventricle throughout."""
    volumes = area_mm2(radii_mm[lasting, :, ENDO]).sum(axis=0)
    return (volumes - volumes.min()) / max(np.ptp(volumes), 1e-9)


def _evidence(
    study: Study,
    models: Sequence[SliceModel],
    traces: dict[int, Trace],
    ends: list[int],
    fractions: np.ndarray,
    zoom: float,
) -> np.ndarray:
    """[ED or ES, slice]: the short axis's logits for "the ventricle is here"."""
    looks = {
        index: appearance(models[index].alone(ends), trace.centres_mm[ends], zoom) for index, trace in traces.items()
    }
    logits = np.full((2, len(models)), LEAST_EVIDENCE)
    for index, look in looks.items():
        inner = [other for number, other in looks.items() if fractions[number] < fractions[index]]
        logits[:, index] = basal_logits(look, inner) if fractions[index] > BASAL_SIDE and inner else look.logits
    return logits


def _doubts(
    study: Study, traces: dict[int, Trace], ends: list[int], runs: Sequence[range], logits: np.ndarray, base_first: bool
) -> Iterator[Flag]:
    for phase, (run, evidence) in dict(zip(ends, zip(runs, logits, strict=True), strict=True)).items():
        at_base = (run.start - 1, run.start) if base_first else (run.stop - 1, run.stop)
        for index, trace in sorted(traces.items()):
            where = f"Slice {study.slice_number(index)}, phase {phase},"
            if index in at_base and abs(evidence[index]) < CLOSE_CALL:
                verdict = "counted" if index in run else "left out"
                yield Flag("uncertain_base", f"{where} may be ventricle or atrium; it was {verdict}.")
            elif index in run and evidence[index] < -SURE:
                yield Flag("doubtful_slice", f"{where} lies within the ventricle but does not look like it.")
            elif index not in run and evidence[index] > SURE:
                yield Flag(
                    "doubtful_slice", f"{where} looks like ventricle but was left out, as it lies beyond its end."
                )
            elif index in run and trace.ragged[phase]:
                yield Flag("ragged_contour", f"{where} gave a ragged contour; the image may have artefacts.")
