"""CPU time and peak memory as the input grows, on synthetic studies. Linux only; it writes about 2 GB.

python scripts/scaling.py [--read-only] [--only WORD...] [--limit]
"""

import argparse
import copy
import math
import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from dicom_forms import save
from processes import measured

SLICES, PHASES, SIZE, PIXEL_MM = 12, 25, 256, 1.4
READ = """
import sys, time, lvbundle.io.cases
start = time.process_time()
for case in lvbundle.io.cases.Cases(sys.argv[1]):
    case.read()
print(time.process_time() - start)
"""


@cache
def usual_images() -> list[Any]:
    from lvbundle.phantom import Phantom, datasets

    return list(datasets(Phantom(slices=SLICES, phases=PHASES, shape=(SIZE, SIZE), pixel_mm=(PIXEL_MM, PIXEL_MM))))


def enlarged(size: int, repeats: int) -> Iterator[Any]:
    """The usual study on a finer matrix, with each phase repeated."""
    import numpy as np

    nearest = np.arange(size) * SIZE // size
    for image in map(copy.deepcopy, usual_images()):
        image.set_pixel_data(np.ascontiguousarray(image.pixel_array[nearest][:, nearest]), "MONOCHROME2", 16)
        image.PixelSpacing, image.CardiacNumberOfImages = [round(PIXEL_MM * SIZE / size, 6)] * 2, PHASES * repeats
        start_ms, first = image.TriggerTime, image.InstanceNumber * repeats
        for repeat in range(repeats):
            image.TriggerTime = round(start_ms + repeat * image.NominalInterval / (PHASES * repeats), 3)
            image.InstanceNumber = first + repeat
            yield image


def other_series(count: int) -> Iterator[Any]:
    """Of the same visit: half are stills and half flow cines of five frames, each in a plane of its own."""
    import numpy as np
    from scipy.spatial.transform import Rotation

    image, random = copy.deepcopy(usual_images()[0]), np.random.default_rng(0)
    image.set_pixel_data(np.zeros((16, 16), np.uint16), "MONOCHROME2", 16)
    image.FlipAngle, image.CardiacNumberOfImages = 15, 5
    for number in range(count):
        if number % 5 == 0 or number < count / 2:
            image.ImagePositionPatient = random.uniform(-200, 200, 3).round(3).tolist()
            image.ImageOrientationPatient = Rotation.random(None, random).as_matrix()[:2].round(6).ravel().tolist()
        image.SeriesNumber, image.SeriesInstanceUID = 100 + number // 5, f"1.2.3.{number // 5}"
        image.InstanceNumber, image.TriggerTime = number, number % 5 * 180
        yield image


def study(folder: Path, size: int = SIZE, repeats: int = 1) -> None:
    save(enlarged(size, repeats), folder / "study")


def studies(folder: Path, count: int) -> None:
    study(folder)
    for number in range(1, count):
        (folder / str(number)).mkdir()
        for file in (folder / "study").iterdir():
            (folder / str(number) / file.name).write_bytes(file.read_bytes().replace(b"PHANTOM", b"%07d" % number))


def beside_dicom(folder: Path, count: int) -> None:
    study(folder)
    save(other_series(count), folder / "others")


def beside_text(folder: Path, count: int) -> None:
    study(folder)
    for number in range(count):
        (folder / f"{number}.txt").write_text("Not an image.\n" * 50)


INPUTS: dict[str, tuple[Callable[[Path], None], bool]] = {
    "usual": (study, True),
    "10 times the pixels": (partial(study, size=round(SIZE * 10**0.5)), True),
    "10 times the files": (partial(study, repeats=10), True),
    "10 studies": (partial(studies, count=10), False),
    "20,000 text files": (partial(beside_text, count=20_000), True),
    "2,000 other DICOM": (partial(beside_dicom, count=2_000), False),
    "20,000 other DICOM": (partial(beside_dicom, count=20_000), True),
}
"""How each is written, and whether it is analysed as well as read."""


def at_the_limit(folder: Path) -> None:
    from lvbundle.io.limits import MAX_PIXELS

    study(folder, size=math.isqrt(MAX_PIXELS // len(usual_images())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--read-only", action="store_true", help="do not analyse")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the inputs whose names have one")
    parser.add_argument("--limit", action="store_true", help="add a study at the limit on pixels")
    arguments = parser.parse_args()
    inputs = INPUTS | ({"at the limit": (at_the_limit, True)} if arguments.limit else {})
    print(f"{'':22}{'find and read':>19}{'lvbundle analyze':>19}")
    # Written in a process of its own, since a child's peak memory starts from its parent's.
    with multiprocessing.Pool(1) as writer:
        for name, (write, analysed) in inputs.items():
            if not any(word in name for word in arguments.only):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "input")
                writer.apply(write, [folder])
                read = measured(sys.executable, "-c", READ, folder)
                line = f"{name:22}{float(read.printed):8.1f} s{read.peak_gb:6.2f} GB"
                if analysed and not arguments.read_only:
                    run = measured(sys.executable, "-m", "lvbundle", "analyze", folder, "-o", Path(scratch, "out"))
                    line += f"{run.cpu_s:8.1f} s{run.peak_gb:6.2f} GB"
                print(line, flush=True)


if __name__ == "__main__":
    main()
