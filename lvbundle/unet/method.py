"""The method from end to end: a quick look at every phase, a close one at ED and ES, then the mitral plane."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from lvbundle.networks import Networks
from lvbundle.refine.cycle_fit import carry_to_base, fit_cycle, steadied
from lvbundle.refine.extent import SURE, Extent, closed_apex, doubts, filling_of, nested, ventricle_run
from lvbundle.refine.outlines import Cycle, Outlines
from lvbundle.refine.right_ventricle import above_right_ventricle
from lvbundle.regression.locate import Survey, locate
from lvbundle.regression.long_axis import find_views
from lvbundle.regression.presence import BASAL_SIDE
from lvbundle.regression.slice_model import SliceModel
from lvbundle.result import Segmentation
from lvbundle.study import Flag, Plane, Study
from lvbundle.unet.frame import HeartFrame, normalised_frame
from lvbundle.unet.long_axis import with_long_axes
from lvbundle.unet.stack_model import StackModel

FIRST_ZOOM = 0.85
"""The first look is centred on the left ventricle, and has to take in the right."""
BASAL_CAUTION = 1.0
"""Off the logits of the basal slices: on new subjects the network is too ready to take the atrium for ventricle."""


class UNetMethod:
    """Turns a study into contours of both ventricles with the three U-Nets."""

    one_look_may_do = False

    def __init__(self, networks: Networks) -> None:
        self.networks = networks

    def __call__(self, study: Study) -> Segmentation:
        models = [SliceModel.of(cine, self.networks) for cine in study.short_axis]
        survey = locate(study, models)
        views, series, flags = find_views(study, survey, has_network=hasattr(self.networks, "la"))
        stack = StackModel(models, study.positions_mm * (1 if survey.base_first else -1), survey.centres_mm)
        two_chamber = views["two_chamber"].plane if "two_chamber" in views else None
        frame = self._frame(study, stack, survey, two_chamber)

        rough = stack.quick_outlines(self.networks.sa, frame)
        extent = Extent(
            np.array([rough.logits.max(axis=1), rough.logits.min(axis=1)]), survey.middle, survey.base_first
        )
        quick = steadied(carry_to_base(study, rough, extent, expit(rough.logits)), study.periodic)
        cycle = Cycle(filling_of(quick.radii_mm, extent.runs[1]))
        ends = cycle.ends

        close = stack.close_outlines(self.networks.sa_fine, frame, ends, rough, self.one_look_may_do)
        close, objections = self._judged(study, close, stack, frame, ends, survey)
        extent = replace(
            extent, logits=np.array(nested(*closed_apex(close.logits, close.radii_mm, survey.base_first).T))
        )
        close = carry_to_base(study, close, extent, extent.shares(np.array([1, 0])) > 0)
        contours = fit_cycle(study, quick, close, cycle, extent, frame.zoom).rounded()

        found = Segmentation(contours, None, series, flags)
        if views:
            found = with_long_axes(study, found, views, self.networks.la, ends, extent, survey)
        by_plane = found.mitral_plane is not None and found.mitral_plane.applied
        unsure = doubts(study, extent, ends, contours, judge_base=not by_plane)
        return replace(found, flags=(*found.flags, *unsure, *objections))

    def _frame(self, study: Study, stack: StackModel, survey: Survey, two_chamber: Plane | None) -> HeartFrame:
        plane = study.short_axis[survey.middle].plane
        first = HeartFrame(plane.to_patient(survey.centres_mm[survey.middle]), plane.axes, FIRST_ZOOM * survey.zoom)
        found = stack.quick_outlines(self.networks.sa, first, slice(survey.fullest_phase, survey.fullest_phase + 1))
        run = ventricle_run(found.logits[:, 0], survey.middle)
        return normalised_frame(study, found, run, study.normal * (1 if survey.base_first else -1), two_chamber)

    def _judged(
        self, study: Study, found: Outlines, stack: StackModel, frame: HeartFrame, ends: list[int], survey: Survey
    ) -> tuple[Outlines, tuple[Flag, ...]]:
        """The close look, with the evidence for each slice weighed."""
        logits = found.logits - BASAL_CAUTION * (survey.fractions(study) > BASAL_SIDE)[:, None]
        lowered = logits - above_right_ventricle(found, stack.depths_mm, frame.zoom, both_phases=ends[0] != ends[1])
        cause = "looks like ventricle but was left out, as no right ventricle was found near it"
        overruled = np.flatnonzero(((logits > SURE) & (lowered < 0)).any(axis=1)).tolist()
        flags = (
            Flag("doubtful_slice", f"Slice {number} {cause}.", number) for number in map(study.slice_number, overruled)
        )
        return replace(found, logits=lowered), tuple(flags)
