"""What is put to the test: a pipeline, whole or with a part taken away, or another tool's masks."""

from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from torch import Tensor, nn

from lvbundle import options
from lvbundle.errors import InputError
from lvbundle.evaluation.networks_alone import networks_alone
from lvbundle.evaluation.own_results import readers_ends
from lvbundle.evaluation.trial import Prediction, Scan, unscorable
from lvbundle.evaluation.volumes import from_labels, volume_ml
from lvbundle.io.corrections import is_own_mask
from lvbundle.io.label_values import LabelValues
from lvbundle.io.masks import MaskFolder, read_mask
from lvbundle.networks import Networks
from lvbundle.pipeline import Pipeline
from lvbundle.raster import label_map
from lvbundle.result import Result
from lvbundle.study import CAVITY, Flag


class Predictor(Protocol):
    networks: Networks | None
    provenance: dict[str, str | None]

    def __call__(self, scan: Scan) -> Prediction: ...


def choose_predictor(
    pipeline: Pipeline, *, ablation: str | None = None, masks: str | Path | None = None, labels: str | None = None
) -> Predictor:
    """The pipeline, unless there is a folder of masks to score in its place."""
    if masks is None:
        if labels is not None:
            raise InputError("--mask-labels is for another tool's --masks; for the references use --reference-labels.")
        return OwnMethod(pipeline, ablation)
    if ablation is not None:
        raise InputError("An ablation changes our own method, so it cannot go with --masks; leave one out.")
    return OtherTool(MaskFolder(Path(masks), LabelValues.of(labels, "--mask-labels")))


def from_result(result: Result) -> Prediction:
    """The measures are those that are reported: of the contours, not of the mask."""
    labels, measures = label_map(result.study, result.contours), result.left_ventricle
    curve_ml = np.array(measures.volume_curve_ml)
    apart = np.abs(volume_ml(labels == CAVITY, result.study) - curve_ml) / np.maximum(curve_ml, 1e-9)
    centres_mm = result.landmarks.mitral_centre_mm if result.landmarks else None
    scores = {"mask_against_curve_percent": float(100 * apart.max())}
    return Prediction(labels, curve_ml, measures.mass_g, result.quality.flags, centres_mm, scores)


class OwnMethod:
    def __init__(self, pipeline: Pipeline, ablation: str | None = None) -> None:
        made = pipeline.provenance
        self.provenance = {**asdict(made), "ablation": ablation}
        if ablation is not None:
            options.choose("ablation", ablation, options.ABLATIONS)
            if made.method != "regression":
                raise InputError("The ablations are of the regression method; add --method regression.")
            networks, settings = deepcopy(pipeline.segment.networks), pipeline.settings
            if ablation == "no-harmonic":
                for network in (networks.ctr, networks.mb):
                    network.register_forward_pre_hook(_hide_harmonic)
            settings = replace(settings, post_processing=ablation != "no-post-processing")
            pipeline = Pipeline(
                networks, method=made.method, device=made.device, volume_rule=made.volume_rule, settings=settings
            )
        self.pipeline, self.ablation = pipeline, ablation
        self.networks: Networks | None = pipeline.segment.networks

    def __call__(self, scan: Scan) -> Prediction:
        if self.ablation == "networks-alone":
            return networks_alone(scan, self.pipeline.segment.networks)
        return from_result(self.pipeline(scan.study))


def _hide_harmonic(_: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Zeros in the second channel, which is what the networks get from a single frame."""
    images, *others = arguments
    return images * images.new_tensor([1, 0])[:, None, None], *others


class OtherTool:
    networks: Networks | None = None

    def __init__(self, folder: MaskFolder) -> None:
        if not folder.files:
            raise InputError(f"{folder.path} is not a folder of NIfTI, NRRD or MetaImage masks; check the path.")
        self.folder = folder
        self.provenance: dict[str, str | None] = {"method": "masks", "masks": folder.path.resolve().name}

    def __call__(self, scan: Scan) -> Prediction:
        """A mask that is missing or empty is the tool's failure. One that cannot be understood is not scored."""
        study, folder = scan.study, self.folder
        labels = np.zeros((*study.grid.shape, study.phases), np.uint8)
        with unscorable():
            if whole := folder.find(scan.files):
                labels = read_mask(whole, study.grid, study.phases, folder.values)
            ends = readers_ends(whole.parent, folder.values) if whole and is_own_mask(whole) else {}
            parts = {} if whole else {drawn: folder.find(drawn.files) for drawn in scan.drawn}
            for drawn, path in parts.items():
                if path:
                    labels[..., drawn.phase] = read_mask(path, study.grid, 1, folder.values)[..., 0]
        if not whole and not any(parts.values()):
            name = next(iter([*scan.files, *(file for drawn in scan.drawn for file in drawn.files)]))
            raise InputError(f"{folder.path} has no mask named like {name}.nii.gz.")
        prediction = from_labels(labels, study, ends)
        if np.isnan(prediction.curve_ml).all():
            raise InputError("Its mask marks no cavity.")
        empty = [
            drawn.name.upper() or drawn.phase for drawn in scan.drawn if np.isnan(prediction.curve_ml[drawn.phase])
        ]
        flags = (Flag("phase_without_mask", f"Its mask has no cavity in phase {phase}.") for phase in empty[:1])
        return replace(prediction, flags=tuple(flags))
