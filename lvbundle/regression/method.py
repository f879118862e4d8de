"""The method from end to end: locate, trace from the middle outwards (T11), then decide where the ventricle ends."""

from collections.abc import Iterator, Sequence

import numpy as np

from lvbundle.measure import slab_edges_mm
from lvbundle.networks import Networks
from lvbundle.regression.extent import EVIDENCE_RANGE, nested, slice_shares, ventricle_run
from lvbundle.regression.locate import Survey, carried, locate, outwards
from lvbundle.regression.long_axis import axis_fractions, find_landmarks
from lvbundle.regression.settings import RegressionSettings
from lvbundle.regression.slice_model import POSES, SliceModel
from lvbundle.regression.tracing import Trace, Tracer
from lvbundle.result import ENDO, EPI, Contours, Landmarks, Segmentation, area_mm2
from lvbundle.study import Flag, Study

LANDMARK_LOGIT_MM = 3.0
"""A slice's odds fall by e for each such distance beyond a landmark, as fits an error of SD 5 mm."""
MOST_LANDMARK_SUPPORT = 1.5
"""Lying between the landmarks tips a close call, but cannot outvote the image: breath-holds differ."""
SURE = 3.0
"""A presence logit that leaves little doubt."""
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

        filling = _filling(area_mm2(radii[:, :, ENDO]), survey)
        ends = [int(filling.argmax()), int(filling.argmin())]
        logits = np.full((2, len(models)), EVIDENCE_RANGE[0])
        for index in traces:
            logits[:, index] = _presence(models[index].alone(ends), centres[index, ends], survey.zoom)
        ed_run, es_run = _runs(study, logits, ends, landmarks, survey)
        shares = slice_shares(len(models), ed_run, es_run, filling)

        contours = Contours(*(values.round(STORED_DECIMALS) for values in (centres, radii, shares)))
        doubts = _doubts(study, traces, ends, (ed_run, es_run), logits)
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


def _filling(areas_mm2: np.ndarray, survey: Survey) -> np.ndarray:
    """[phase], from 0 at ES to 1 at ED, judged by the slices that hold the ventricle throughout."""
    volumes = areas_mm2[survey.lasting].sum(axis=0)
    return (volumes - volumes.min()) / max(np.ptp(volumes), 1e-9)


def _presence(model: SliceModel, centres_mm: np.ndarray, zoom: float) -> np.ndarray:
    """The end slices' labels are all at ED and ES, with the stand-in harmonic; the networks judge in that form."""
    return (model.centres(centres_mm, zoom, poses=len(POSES))[1] + model.radii(centres_mm, zoom)[1]) / 2


def _runs(
    study: Study, logits: np.ndarray, ends: list[int], landmarks: Landmarks | None, survey: Survey
) -> tuple[range, range]:
    if landmarks is not None:
        low, high = np.sort(
            [landmarks.mitral_centre_mm[ends] @ study.normal, landmarks.apex_mm[ends] @ study.normal], 0
        )
        inside_mm = np.minimum(study.positions_mm - low[:, None], high[:, None] - study.positions_mm)
        logits = logits + np.minimum(inside_mm * survey.zoom / LANDMARK_LOGIT_MM, MOST_LANDMARK_SUPPORT)
    middle = survey.run[len(survey.run) // 2]
    ed_logits, es_logits = nested(*logits)
    return ventricle_run(ed_logits, middle), ventricle_run(es_logits, middle)


def _doubts(
    study: Study, traces: dict[int, Trace], ends: list[int], runs: Sequence[range], logits: np.ndarray
) -> Iterator[Flag]:
    for phase, (run, evidence) in dict(zip(ends, zip(runs, logits, strict=True), strict=True)).items():
        for index, trace in sorted(traces.items()):
            where = f"Slice {study.slice_number(index)}, phase {phase},"
            if index in run and evidence[index] < -SURE:
                yield Flag("doubtful_slice", f"{where} lies within the ventricle but does not look like it.")
            elif index not in run and evidence[index] > SURE:
                yield Flag(
                    "doubtful_slice", f"{where} looks like ventricle but was left out, as it lies beyond its end."
                )
            elif index in run and trace.ragged[phase]:
                yield Flag("ragged_contour", f"{where} gave a ragged contour; the image may have artefacts.")
