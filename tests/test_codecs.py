"""Every transfer syntax gives the study of the uncompressed files."""

import io
import subprocess
import sys

import numpy as np
import pytest
from dicom_forms import compress, enhanced, save, set_pixels
from exports import assert_same_stack, codes, in_slice, read, stack
from PIL import Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate
from sources import *  # noqa: F403

from lvbundle import InputError
from lvbundle.raster import image_stack

LOSSLESS = [uid.RLELossless, uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]
each_lossless = pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
RAMP = np.arange(12 * 16, dtype=np.uint16).reshape(12, 16) * 9
# No dependency can write these two, so they were encoded once, with imagecodecs.
RAMP_HIGH_THROUGHPUT = (
    "ff4fff5100294000000000100000000c0000000000000000000000100000000c000000000000000000010f0101ff50000800020000000aff"
    "52000c00020001000504044001ff5c00132088909090909090909090909090888888ff64001700014f70656e4a50482056657220302e3236"
    "2e332eff90000a00000000007b0001ff93c0002603fb0507740000c00012c0001300a201077400a0f903077400c000134000130010f40082"
    "7400cfe700223400c0001510000558c698a00230027600861a6aa8a1c04201beb600c0002aa0001698000000e780a7a7c277001e3d3c3c3c"
    "3c3c3cfefa0c607bf63181ecba00ffd9"
)
RAMP_NEAR_LOSSLESS = (
    "ffd8fff7000b10000c001001011100fff8000d01ffff0018004d01220040ffda0008010100020000a07038181c1c0c18306070307060c19d"
    "4120a1214285045045041142093a842109421084a1084425c45444444444444415d444444444444490ae2492492492485e2492492492485e"
    "24aaaaaa83b555555545e2aaff60edff7e0edfff60ffd9"
)


@each_lossless
def test_compressed_files_read_as_the_clean_study(syntax, images, clean, tmp_path):
    for image in in_slice(images, 2):
        image.BitsStored, image.HighBit = 12, 11
    for image in in_slice(images, 3):
        set_pixels(image, image.pixel_array.astype(np.int16) - 300)
        image.RescaleSlope, image.RescaleIntercept = 1, 300
    study = read(save([compress(image, syntax) for image in images], tmp_path))
    assert dcmread(tmp_path / "IM0").file_meta.TransferSyntaxUID == syntax
    assert_same_stack(study, clean)
    assert (study.flags, len(study.long_axis)) == ((), 2)


@each_lossless
def test_a_compressed_enhanced_file_reads_as_the_clean_study(syntax, images, clean, tmp_path):
    assert_same_stack(read(save([compress(enhanced(stack(images)), syntax)], tmp_path)), clean)


@each_lossless
def test_a_truncated_compressed_file_is_flagged(syntax, images, tmp_path):
    compress(images[33], syntax)
    file = save(images, tmp_path) / "IM33"
    file.write_bytes(file.read_bytes()[:-1500])
    assert codes(read(tmp_path)) == ["missing_frame"]


@pytest.mark.parametrize("syntax", [uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_deflated_and_big_endian_files_read_as_the_clean_study(syntax, images, clean, tmp_path):
    for image in images:
        image.PixelData = image.pixel_array.astype("<u2" if syntax.is_little_endian else ">u2").tobytes()
        image.file_meta.TransferSyntaxUID = syntax
    assert_same_stack(read(save(images, tmp_path)), clean)


def test_lossy_jpeg_2000_reads_close_to_the_clean_study(images, clean, tmp_path):
    for image in in_slice(images, 5):
        image.compress(uid.JPEG2000, j2k_cr=[4])
    assert 0 < np.abs(image_stack(read(save(images, tmp_path))) - image_stack(clean))[:, :, 5].mean() < 5


@pytest.mark.parametrize(
    ("syntax", "frame", "error"),
    [(uid.HTJ2KLossless, RAMP_HIGH_THROUGHPUT, 0), (uid.JPEGLSNearLossless, RAMP_NEAR_LOSSLESS, 2)],
    ids=["HTJ2K", "JPEG-LS near-lossless"],
)
def test_a_frame_from_another_encoder_is_decoded(syntax, frame, error, images, tmp_path):
    for image in images:
        set_pixels(image, RAMP)
        image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([bytes.fromhex(frame)]), syntax
    assert np.abs(read(save(images, tmp_path)).short_axis[0].frames - RAMP.T).max() <= error


def test_baseline_jpeg_reads_close_to_the_clean_study(images, clean, tmp_path):
    for image in in_slice(images, 5):
        pixels, frame = (image.pixel_array / 4).round().clip(0, 255).astype(np.uint8), io.BytesIO()
        Image.fromarray(pixels).save(frame, "JPEG", quality=95)
        image.set_pixel_data(pixels, "MONOCHROME2", 8)
        image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([frame.getvalue()]), uid.JPEGBaseline8Bit
        image.RescaleSlope, image.RescaleIntercept = 4, 0
    assert 0 < np.abs(image_stack(read(save(images, tmp_path))) - image_stack(clean))[:, :, 5].mean() < 8


@pytest.mark.parametrize("syntax", [uid.JPEGExtended12Bit, uid.MPEG2MPML])
def test_a_syntax_without_a_decoder_is_named(syntax, images, tmp_path):
    for image in images:
        image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([bytes(8)]), syntax
    with pytest.raises(InputError, match=f"compressed as {syntax.name[:13]}"):
        read(save(images, tmp_path))


def test_a_folder_named_dl_does_not_stop_the_codecs_from_loading(tmp_path):
    (tmp_path / "dl").mkdir()
    script = "import monai, lvbundle.pipeline, pydicom.pixels as p, pydicom.uid as u; "
    script += "assert p.get_decoder(u.JPEGLossless).is_available"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
