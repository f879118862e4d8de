"""Input past a limit is refused under a cap on memory that it would break, and odd headers stop nothing."""

import gzip
import io
import json
import shutil
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress
from unittest.mock import Mock

import nibabel as nib
import pytest
from dicom_forms import enhanced, save
from exports import as_series
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.uid import DeflatedExplicitVRLittleEndian

from lvbundle import Cases, InputError
from lvbundle.io.limits import MAX_FILES, MAX_INFLATED_BYTES, MAX_UNPACKED_BYTES
from lvbundle.phantom import Phantom, datasets

SPARE_BYTES = 300 * 2**20
MEBIBYTE = bytes(2**20)
CAPPED = """
import json, resource, sys
import SimpleITK
from lvbundle import Cases, InputError

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, [used + int(sys.argv[2])] * 2)
outcomes = {}
for case in Cases(sys.argv[1]):
    try:
        outcomes[case.name] = f"{len(case.read().short_axis)} slices"
    except InputError as error:
        outcomes[case.name] = str(error)
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def tiny():
    return list(datasets(Phantom(phases=5, slices=3, shape=(12, 12), pixel_mm=(4, 4), long_axes=())))


def encoded(image):
    image.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def deflated_zeros(start, mebibytes):
    """A raw deflate stream, made quickly by repeating one block."""
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    first, block = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (start, MEBIBYTE))
    return first + block * mebibytes + packer.flush()


def zip_of_zeros(path, start, mebibytes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("IM0", deflated_zeros(start, mebibytes))
        archive.filelist[0].compress_type, archive.filelist[0].file_size = method, len(start) + (mebibytes << 20)


def write_inputs(tiny, folder):
    save(as_series(tiny, 1, PatientID="good"), folder / "good")
    save(as_series(tiny, 1, PatientID="wide", Rows=65535, Columns=65535), folder / "rows")
    frames = enhanced(as_series(tiny, 1, PatientID="long"))
    frames.NumberOfFrames = 2**31 - 1
    save([frames], folder / "frames")
    save(as_series(tiny, 1, PatientID="flat", NumberOfFrames=2**31 - 1), folder / "classic frames")

    (image,) = as_series(tiny[:1], 1)
    image.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    content = encoded(image)
    meta = content[: 144 + int.from_bytes(content[140:144], "little")]
    (folder / "deflated").mkdir()
    (folder / "deflated" / "IM0").write_bytes(meta + deflated_zeros(b"\x08\x00", 4000))

    zip_of_zeros(folder / "unpacked.zip", b"", (MAX_UNPACKED_BYTES >> 20) + 1)
    zip_of_zeros(folder / "bzip2.zip", b"", (MAX_INFLATED_BYTES >> 20) + 1, zipfile.ZIP_BZIP2)
    zip_of_zeros(folder / "zeros.zip", bytes(128) + b"DICM", 4000)
    zip_of_zeros(folder / "header.zip", bytes(128) + b"DICM\x02\x00\x01\x00OB\x00\x00\x00\x00\x00\xf0", 4000)
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        archive.writestr("0", "")
        archive.filelist *= MAX_FILES + 1

    for name, shape in (("nifti", (30_000, 30_000, 20, 50)), ("allowed", (900, 900, 20, 50))):
        header = nib.Nifti1Header()
        header.set_data_shape(shape)
        header.set_zooms((0.4, 0.4, 8, 1))
        header["vox_offset"] = 352
        (folder / f"{name}.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    sizes = "30000 30000 20 50"
    (folder / "nrrd.nrrd").write_text(f"NRRD0004\ntype: uchar\ndimension: 4\nsizes: {sizes}\nencoding: gzip\n\n")
    (folder / "meta.mha").write_text(
        f"NDims = 4\nDimSize = {sizes}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set through Linux's /proc")
def test_under_a_memory_cap_each_excess_is_refused_and_the_good_study_is_read(tiny, tmp_path):
    write_inputs(tiny, tmp_path)
    outcomes = json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path, str(SPARE_BYTES)]))
    expected = {
        **dict.fromkeys(["good", "frames"], "3 slices"),
        **dict.fromkeys(["rows", "nifti", "nrrd", "meta"], "pixels, over the limit"),
        **dict.fromkeys(["unpacked", "files"], "over the limit of 200,000 files or 20 GiB"),
        **dict.fromkeys(["deflated", "bzip2"], "over the limit of 512 MiB"),
        "header": "header over the limit of 64 MiB",
        "zeros": "damaged",
        "classic frames": "no positions or times",
        "allowed": "does not fit in the free memory",
    }
    assert {name: part if part in outcomes[name] else outcomes[name] for name, part in expected.items()} == expected


NUMBERS = st.sampled_from([0, -1, 1e-9, 1, 7, 2e9, 9e11, 1e300])
WHOLE = st.sampled_from([0, -1, 1, 7, 2**31 - 1])
ODD_TAGS = {
    **dict.fromkeys(["TriggerTime", "FlipAngle", "RescaleSlope", "SliceThickness"], NUMBERS),
    **dict.fromkeys(["CardiacNumberOfImages", "NominalInterval", "SeriesNumber", "InstanceNumber"], WHOLE),
    "ImagePositionPatient": st.lists(NUMBERS, min_size=3, max_size=3),
    "PixelSpacing": st.lists(NUMBERS, max_size=3),
    "Rows": st.sampled_from([0, 1, 11, 65535]),
}


@settings(max_examples=40)
@given(tags=st.fixed_dictionaries({}, optional=ODD_TAGS), count=st.sampled_from([1, 5, 15]))
def test_absurd_numbers_give_a_study_or_a_message(tiny, tmp_path_factory, tags, count):
    images = as_series(tiny, 1)
    for image in images[:count]:
        image.update(tags)
    (case,) = Cases(save(images, tmp_path_factory.mktemp("odd")))
    assert case.list_series(case.roles)
    with suppress(InputError):
        assert all(cine.frames.shape == (case.read().phases, *cine.plane.shape) for cine in case.read().short_axis[:1])


def test_a_zip_of_many_studies_is_indexed_once(tiny, tmp_path, monkeypatch):
    save([image for patient in "abc" for image in as_series(tiny, 1, PatientID=patient)], tmp_path / "cohort")
    path, indexed = shutil.make_archive(tmp_path / "cohort", "zip", tmp_path / "cohort"), Mock(wraps=zipfile.ZipFile)
    monkeypatch.setattr("lvbundle.io.files.KEPT_OPEN_FILES", 20)
    monkeypatch.setattr(zipfile, "ZipFile", indexed)
    assert ([len(case.read().short_axis) for case in Cases(path)], indexed.call_count) == ([3, 3, 3], 1)
