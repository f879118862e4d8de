"""Draw the reference points derived from long-axis masks: mitral points in orange, apex in blue.

python scripts/landmark_overlays.py ../shared/data/four_chamber/datalist.json test overlays.png
"""

import argparse
import math

import numpy as np
import torch
from PIL import Image, ImageDraw

from lvbundle.io.sheet import WALL_COLOURS
from lvbundle.networks.inputs import CROP, upright_frame
from lvbundle.sampling import sample
from lvbundle.training import read_examples

COLUMNS = 14
COLOURS = [WALL_COLOURS[wall] for wall in ("endocardium", "endocardium", "epicardium")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("datalist", "split", "picture"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    examples = read_examples([{"datalist": arguments.datalist}], arguments.split)
    size = len(CROP.points)
    sheet = Image.new("RGB", (COLUMNS * size, math.ceil(len(examples) / COLUMNS) * size))
    for number, example in enumerate(examples):
        landmarks_mm = torch.as_tensor(example.landmarks_mm)[None]
        frame = upright_frame(landmarks_mm)
        crop = sample(example.image[None, None], example.pixel_mm, frame.to_source(CROP.points[None]))[0][0, 0].numpy()
        tile = Image.fromarray((255 * np.clip(crop.T / np.percentile(crop, 99), 0, 1)).astype(np.uint8)).convert("RGB")
        marks_mm = torch.cat([torch.as_tensor(example.mitral_points_mm), landmarks_mm[0, 1:]])
        points = (frame.from_source(marks_mm[None])[0] / CROP.points.max() + 1) * (size - 1) / 2
        for point, colour in zip(points.tolist(), COLOURS, strict=True):
            ImageDraw.Draw(tile).circle(point, 1.5, colour)
        sheet.paste(tile, (number % COLUMNS * size, number // COLUMNS * size))
    sheet.save(arguments.picture)


if __name__ == "__main__":
    main()
