"""From a study to its result. Every interface runs this."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch

from lvbundle import options
from lvbundle.combined import CombinedMethod
from lvbundle.errors import InputError
from lvbundle.facts import Facts
from lvbundle.io.cases import Cases
from lvbundle.measure import VOLUME_RULES, measure
from lvbundle.networks import Networks, load_networks
from lvbundle.quality import check
from lvbundle.regression import RegressionMethod, RegressionSettings
from lvbundle.regression.locate import NO_HEART
from lvbundle.result import ENDO, EPI, Provenance, Result, area_mm2
from lvbundle.roles import GivenRoles
from lvbundle.study import Study
from lvbundle.unet import UNetMethod
from lvbundle.version import __version__

UNET_METHODS = {"combined": CombinedMethod, "unet": UNetMethod}


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device; by default the GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    options.choose("device", str(name).partition(":")[0], ("cpu", "cuda"))
    gpus = range(torch.cuda.device_count())
    if str(name) not in ("cpu", *(["cuda"] if gpus else []), *(f"cuda:{gpu}" for gpu in gpus)):
        raise InputError(f"torch finds no device {name}; choose cpu.")
    return torch.device(name)


def _choose_method(name: str | None, networks: Networks, settings: RegressionSettings | None) -> str:
    """By default the best, unless the weights or the settings are for regression alone."""
    method = options.choose("method", name, options.METHODS)
    if networks.missing:
        obstacle = f"The weights lack the networks {', '.join(networks.missing)}"
    elif settings not in (None, RegressionSettings()):
        obstacle = "The settings are those of the regression method"
    else:
        return method
    if name in UNET_METHODS:
        raise InputError(f"{obstacle}, so {name} cannot run; choose regression.")
    return "regression"


class Pipeline:
    """Segments, measures and checks a study. It holds the networks, so make one and call it many times."""

    def __init__(
        self,
        networks: Networks | str | Path | None = None,
        *,
        method: str | None = None,
        device: str | torch.device | None = None,
        volume_rule: str | None = None,
        settings: RegressionSettings | None = None,
    ) -> None:
        volume_rule = options.choose("volume rule", volume_rule, options.VOLUME_RULES)
        device = choose_device(device)
        if not isinstance(networks, Networks):
            networks = load_networks(networks or options.SHIPPED_WEIGHTS)
        method = _choose_method(method, networks, settings)
        networks = networks.folded().to(device)
        self.segment = (
            UNET_METHODS[method](networks) if method in UNET_METHODS else RegressionMethod(networks, settings)
        )
        self.settings = settings or RegressionSettings()
        self.provenance = Provenance(__version__, networks.sha256, method, str(device), volume_rule)

    def __call__(self, study: Study, facts: Facts | None = None) -> Result:
        facts = facts or Facts()
        study = facts.applied(study)
        # By default a GPU convolves with 10-bit mantissas, which would set it apart from the CPU.
        # A caller's mixed precision would round the coordinates too.
        with (
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
            torch.autocast(torch.device(self.provenance.device).type, enabled=False),
        ):
            found = self.segment(study)
        areas = area_mm2(found.contours.radii_mm) * found.contours.drawn[..., None]
        if not (areas[..., ENDO].any() and areas[..., EPI].any(axis=0).all()):
            raise InputError(NO_HEART)
        rule = VOLUME_RULES[self.provenance.volume_rule]
        measures, phases = measure(study, found.contours, found.trusted_landmarks, rule)
        return Result(
            left_ventricle=measures,
            phases=phases,
            quality=check(study, found, measures, phases),
            series=found.series,
            landmarks=found.landmarks,
            provenance=self.provenance,
            contours=found.contours,
            study=study,
            mitral_plane=found.mitral_plane,
            mitral_points_mm=found.mitral_points_mm,
            supplied=tuple(facts.stated),
        )


@lru_cache(maxsize=1)
def _shipped_pipeline(**choices: str | None) -> Pipeline:
    return Pipeline(None, settings=None, **choices)


def analyze(
    path: str | Path,
    *,
    method: str | None = None,
    device: str | None = None,
    volume_rule: str | None = None,
    weights: str | Path | None = None,
    roles: GivenRoles = None,
    heart_rate_bpm: float | None = None,
    height_m: float | None = None,
    weight_kg: float | None = None,
    age_years: float | None = None,
    sex: str | None = None,
    frame_times_ms: float | Sequence[float] | None = None,
) -> Result:
    """Analyse one study: a DICOM folder or zip, or an image file. Nothing is written.

    `roles` overrides what series are used for, by their numbers, as in `{7: "three_chamber"}`. The arguments after
    it replace what the headers say; `frame_times_ms` is the time of every phase, or the step between phases.

    Raises:
        InputError: with the cause and the remedy, if the input or an option cannot be used.
    """
    facts = Facts.of(
        heart_rate_bpm=heart_rate_bpm,
        height_m=height_m,
        weight_kg=weight_kg,
        age_years=age_years,
        sex=sex,
        frame_times_ms=frame_times_ms,
    )
    choices = {"method": method, "device": device, "volume_rule": volume_rule}
    pipeline = Pipeline(weights, settings=None, **choices) if weights else _shipped_pipeline(**choices)
    cases = Cases(path, roles)
    if len(cases) > 1:
        raise InputError(f"{path} holds {len(cases)} studies; give one of them, or use `lvbundle analyze`.")
    return pipeline(cases[0].read(), facts)
