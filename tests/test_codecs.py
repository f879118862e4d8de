"""Every transfer syntax gives the study of the uncompressed files."""

import numpy as np
import pytest
from exports import assert_same_stack, codes, compress, enhanced, in_slice, read, save, set_pixels, stack
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from lvbundle import InputError
from lvbundle.raster import image_stack

LOSSLESS = [uid.RLELossless, uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]
each_lossless = pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)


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
    assert (study.flags, len(study.long_axis)) == ((), 3)


@each_lossless
def test_a_compressed_enhanced_file_reads_as_the_clean_study(syntax, images, clean, tmp_path):
    assert_same_stack(read(save([compress(enhanced(stack(images)), syntax)], tmp_path)), clean)


@each_lossless
def test_a_truncated_compressed_file_is_flagged(syntax, images, tmp_path):
    compress(images[33], syntax)
    file = save(images, tmp_path) / "IM33"
    file.write_bytes(file.read_bytes()[:-3000])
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


@pytest.mark.parametrize("syntax", [uid.JPEGExtended12Bit, uid.MPEG2MPML])
def test_a_syntax_without_a_decoder_is_named(syntax, images, tmp_path):
    for image in images:
        image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([bytes(8)]), syntax
    with pytest.raises(InputError, match=f"compressed as {syntax.name[:13]}"):
        read(save(images, tmp_path))
