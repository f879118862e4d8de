"""The networks applied to one cine. Tensors stay in here: points go in and out as arrays in true mm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lvbundle.networks import Networks, RegressionNet
from lvbundle.networks.inputs import CROP, POLAR, first_harmonic, upright_frame, within_circle, z_score
from lvbundle.result import rays
from lvbundle.sampling import Frame, sample
from lvbundle.study import Cine, Plane

BATCH = 32
POSES = [(quarter * math.pi / 2, flip) for flip in (False, True) for quarter in range(4)]
"""Turns and mirror images. A mean over all eight does not depend on how the image was stored."""
POLAR_POSES = [POSES[0], (-2 * math.pi / POLAR.points.shape[1], True)]
"""The second starts on the last angle and runs backwards."""
COARSE_STEP = 4


@dataclass(frozen=True, eq=False)
class SliceModel:
    """Every method takes a point for each phase, or several for each phase in turn."""

    networks: Networks
    plane: Plane
    frames: Tensor
    """[phase, 1, x, y]"""
    harmonic: Tensor | None
    """[1, 1, x, y]; long axes have none."""

    @classmethod
    def of(cls, cine: Cine, networks: Networks, harmonic: bool = True) -> "SliceModel":
        frames = torch.from_numpy(cine.frames).to(networks.device)[:, None]
        return cls(networks, cine.plane, frames, first_harmonic(frames) if harmonic else None)

    def __len__(self) -> int:
        return len(self.frames)

    def at(self, phases: Sequence[int]) -> "SliceModel":
        """Some phases, with the harmonic of the whole cine."""
        return replace(self, frames=self.frames[list(phases)])

    def alone(self, phases: Sequence[int]) -> "SliceModel":
        """Some phases, as if there were no others."""
        frames = self.frames[list(phases)]
        return replace(self, frames=frames, harmonic=first_harmonic(frames))

    def centres(
        self, starts_mm: np.ndarray, zoom: float, mask_mm: float = math.inf, poses: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """CTR: the ventricle's centre [n, 2] and its presence logit [n], as a mean over `poses`."""
        frame = self._posed(starts_mm, zoom, POSES[:poses])
        outputs = self._predict(self.networks.ctr, CROP.points, frame, mask_mm * zoom)
        centres = frame.to_source(outputs[:, None, :2]).reshape(-1, poses, 2).mean(dim=1)
        return _array(centres), _array(outputs[:, 2].reshape(-1, poses).mean(dim=1))

    def radii(
        self, centres_mm: np.ndarray, zoom: float, mask_mm: float = math.inf, coarse: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """MB: radii [n, ENDO or EPI, angle] and the presence logit [n].

        A coarse look has a quarter of the angles. A fine one takes every other angle from the mirror image,
        which is a second opinion at no cost once the contour is smoothed.
        """
        frame = self._posed(centres_mm, zoom, POSES[:1] if coarse else POLAR_POSES)
        outputs = self._predict(self.networks.mb, POLAR.points, frame, mask_mm * zoom, COARSE_STEP if coarse else 2)
        if not coarse:
            outputs = torch.stack([outputs[::2], outputs[1::2].flip(-1)], dim=-1).flatten(-2)
        return _array(outputs[:, :2].clamp(min=0) / zoom), _array(outputs[:, 2].mean(dim=-1))

    def intensities(self, centres_mm: np.ndarray, radii_mm: np.ndarray) -> np.ndarray:
        """The image at radii [phase, ring, angle], above its darkest pixel."""
        points_mm = self._tensor(centres_mm[:, None, None] + radii_mm[..., None] * rays(radii_mm.shape[-1]))
        return _array(sample(self.frames - self.frames.min(), self.plane.pixel_mm, points_mm)[0][:, 0])

    def rough_landmarks(self, starts_mm: np.ndarray, zoom: float) -> np.ndarray:
        """LM in every pose: [n, pose, mitral or apex, 2]."""
        return self._landmarks(self._posed(starts_mm, zoom, POSES)).reshape(-1, len(POSES), 2, 2)

    def landmarks(self, guesses_mm: np.ndarray) -> np.ndarray:
        """LM again, with the image turned and zoomed to put the guessed axis in its usual place: [n, 2, 2]."""
        guesses = self._tensor(guesses_mm)
        return np.mean([self._landmarks(upright_frame(guesses, flip)) for flip in (False, True)], axis=0)

    def _landmarks(self, frame: Frame) -> np.ndarray:
        return _array(frame.to_source(self._predict(self.networks.lm, CROP.points, frame).reshape(-1, 2, 2)))

    def _posed(self, centres_mm: np.ndarray, zoom: float, poses: Sequence[tuple[float, bool]]) -> Frame:
        angles, flips = self._tensor(np.tile(poses, (len(centres_mm), 1))).T
        return Frame.at(self._tensor(centres_mm.repeat(len(poses), axis=0)), zoom, angles, flips)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32, device=self.frames.device)

    @torch.inference_mode()
    def _predict(
        self, network: RegressionNet, points: Tensor, frame: Frame, mask_mm: float = math.inf, angle_step: int = 1
    ) -> Tensor:
        points = points.to(self.frames.device)
        shape = (-1, 1, *points.shape[:2])
        points_mm = frame.to_source(points[None]).reshape(len(self), -1, *points.shape[1:])
        images, inside = (values.reshape(shape) for values in sample(self.frames, self.plane.pixel_mm, points_mm))
        if self.harmonic is not None:
            harmonic, _ = sample(self.harmonic.expand_as(self.frames), self.plane.pixel_mm, points_mm)
            images = torch.cat([images, harmonic.reshape(shape)], dim=1)
        inputs = z_score(images, inside & within_circle(points, points.new_tensor([mask_mm])))
        return torch.cat([network(batch, angle_step) for batch in inputs.split(BATCH)])


def _array(values: Tensor) -> np.ndarray:
    return values.cpu().double().numpy()
