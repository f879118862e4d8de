"""Resampling onto a grid in millimetres."""

import torch
from monai.data import MetaTensor
from monai.transforms import Transform
from torch import Tensor

from lvbundle.sampling import Frame, Pair, SquareGrid, sample


def pixel_size_mm(image: Tensor) -> tuple[float, float]:
    """A MetaTensor's pixel size; a plain tensor's counts as 1 mm."""
    if not isinstance(image, MetaTensor):
        return 1.0, 1.0
    x, y = image.affine[:-1, :2].norm(dim=0).tolist()
    return x, y


class GridTransform(Transform):
    """Samples an image [channel, x, y] at fixed `points` [a, b, 2] about a centre."""

    points: Tensor

    def __call__(self, image: Tensor, centre_mm: Pair | None = None, zoom: float = 1.0) -> Tensor:
        """`centre_mm` counts from the first pixel's centre; it defaults to the middle of the image."""
        pixels = torch.as_tensor(image.as_tensor() if isinstance(image, MetaTensor) else image).float()
        if pixels.ndim != 3:
            raise ValueError(f"Expected an image [channel, x, y], but its shape is {tuple(pixels.shape)}.")
        pixel_mm = pixel_size_mm(image)
        if centre_mm is None:
            centre_mm = [(size - 1) * step / 2 for size, step in zip(pixels.shape[1:], pixel_mm, strict=True)]
        frame = Frame.at(torch.as_tensor(centre_mm).to(pixels)[None], zoom)
        points_mm = frame.to_source(self.points.to(pixels)[None])
        return self._with_geometry(sample(pixels[None], pixel_mm, points_mm)[0][0], image, points_mm[0])

    def _with_geometry(self, values: Tensor, source: Tensor, points_mm: Tensor) -> Tensor:
        return values


class ResampleCrop(SquareGrid, GridTransform):
    """A square crop at a fixed resolution (T5, T6). A MetaTensor keeps its place in the world."""

    def _with_geometry(self, values: Tensor, source: Tensor, points_mm: Tensor) -> Tensor:
        if not isinstance(source, MetaTensor):
            return values
        corners = points_mm[[0, -1], [0, -1]].to(source.affine) / source.affine.new_tensor(pixel_size_mm(source))
        to_source = torch.eye(len(source.affine)).to(source.affine)
        to_source[:2, :2] = torch.diag((corners[1] - corners[0]) / (len(points_mm) - 1))
        to_source[:2, -1] = corners[0]
        return MetaTensor(values, affine=source.affine @ to_source)
