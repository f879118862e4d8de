"""The method from end to end: locate, trace from the middle outwards (T11), then decide where the ventricle ends."""

from collections.abc import Iterator, Sequence

import numpy as np

from lvbundle.networks import Networks
from lvbundle.parallel import side_by_side
from lvbundle.refine.extent import Extent, doubts, filling_of, nested, slice_shares
from lvbundle.refine.outlines import Cycle
from lvbundle.regression.locate import Survey, carried, locate, outwards
from lvbundle.regression.long_axis import axis_fractions, find_landmarks
from lvbundle.regression.presence import appearances, landmark_logits, slice_logits
from lvbundle.regression.settings import RegressionSettings
from lvbundle.regression.slice_model import SliceModel
from lvbundle.regression.tracing import Trace, Tracer
from lvbundle.result import EPI, Contours, Segmentation
from lvbundle.study import Flag, Study


class RegressionMethod:
    """Turns a study into contours with LM, CTR and MB."""

    def __init__(self, networks: Networks, settings: RegressionSettings | None = None) -> None:
        self.networks = networks
        self.settings = settings or RegressionSettings()

    def __call__(self, study: Study) -> Segmentation:
        models = [SliceModel.of(cine, self.networks) for cine in study.short_axis]
        survey = locate(study, models)
        landmarks, series, flags = find_landmarks(study, survey, self.networks, self.settings)
        fractions = survey.fractions(study) if landmarks is None else axis_fractions(study, landmarks)
        traces = self._trace_outwards(study, models, survey, fractions)

        # Slices that were not traced keep the survey's centre and have no radii.
        centres = survey.centres_mm[:, None].repeat(study.phases, axis=1)
        radii = np.zeros((len(models), *traces[survey.anchor].radii_mm.shape))
        for index, trace in traces.items():
            centres[index], radii[index] = trace.centres_mm, trace.radii_mm

        ends = Cycle(filling_of(radii, survey.lasting)).ends
        looks = appearances(models, {index: centres[index, ends] for index in traces}, ends, survey.zoom)
        logits = slice_logits(looks, fractions)
        if landmarks is not None:
            logits += landmark_logits(study, landmarks, ends, survey.zoom)
        extent = Extent(np.array(nested(*logits)), survey.middle, survey.base_first)
        spans = [(run.start, run.stop) for run in extent.runs]
        shares = slice_shares(len(models), spans[0], spans[1], filling_of(radii, extent.runs[1]))

        contours = Contours(centres, radii, shares).rounded()
        flags = (*flags, *doubts(study, extent, ends, contours), *_ragged(study, traces, ends, extent.runs))
        return Segmentation(contours, landmarks, series, flags)

    def _trace_outwards(
        self, study: Study, models: Sequence[SliceModel], survey: Survey, fractions: np.ndarray
    ) -> dict[int, Trace]:
        settings, run = self.settings, survey.run
        tracer = Tracer(settings, survey.zoom, study.periodic)
        middle = [index for index in run if settings.apical_below <= fractions[index] <= settings.basal_above]
        first, last = min([*middle, survey.anchor]), max([*middle, survey.anchor])
        r95_mm = float(np.percentile(survey.radii_mm[first : last + 1, :, EPI], 95))

        def unmasked(index: int) -> Trace:
            starts = np.tile(survey.centres_mm[index], (study.phases, 1))
            return tracer.trace(models[index], starts, settings.basal_mask * r95_mm, mask_ctr=False)

        body = range(first, last + 1)
        traces = dict(zip(body, side_by_side(unmasked, body, self.networks.device), strict=True))
        for index, inner in outwards(first, last, range(max(run.start - 1, 0), min(run.stop + 1, len(models)))):
            mask = settings.basal_mask
            if fractions[index] < settings.apical_below:
                mask = float(np.interp(fractions[index], (0, settings.apical_below), settings.apical_mask))
            starts = carried(traces[inner].centres_mm, models[inner], models[index])
            traces[index] = tracer.trace(models[index], starts, mask * r95_mm, mask_ctr=True)
        return traces


def _ragged(study: Study, traces: dict[int, Trace], ends: list[int], runs: Sequence[range]) -> Iterator[Flag]:
    for phase, run in dict(zip(ends, runs, strict=True)).items():
        for index in (index for index in run if index in traces and traces[index].ragged[phase]):
            number = study.slice_number(index)
            message = f"Slice {number}, phase {phase}, gave a ragged contour; the image may have artefacts."
            yield Flag("ragged_contour", message, number, phase)
