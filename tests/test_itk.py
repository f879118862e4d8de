"""NRRD and MetaImage input, and ITK as a second opinion on geometry."""

import gzip
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from exports import as_nifti, assert_same_stack, read
from sources import *  # noqa: F403
from sources import IN_STACK, PHASES, SLICES

from lvbundle import Cases, InputError
from lvbundle.io import limits
from lvbundle.io.nifti_writer import write_on_grid
from lvbundle.raster import image_stack
from lvbundle.study import RAS_TO_LPS


@pytest.fixture(scope="module")
def cine(clean_folder):
    """The stack as ITK reads it from DICOM."""
    names = [str(clean_folder / f"IM{number}") for number in range(IN_STACK)]
    return sitk.JoinSeries([sitk.ReadImage(names[phase::PHASES]) for phase in range(PHASES)])


def saved(image, path, compressed=False):
    sitk.WriteImage(image, path, compressed)
    return path


def write_nrrd(path, voxels, fields):
    sizes = " ".join(map(str, voxels.shape))
    start = ["NRRD0005", "type: float", "endian: little", "encoding: raw", f"dimension: {voxels.ndim}"]
    path.write_bytes("\n".join([*start, f"sizes: {sizes}", *fields, "", ""]).encode() + voxels.tobytes(order="F"))
    return path


def vectors(rows):
    return [f"({','.join(map(str, row))})" for row in rows]


def test_itk_puts_the_dicom_voxels_where_the_reader_does(cine, clean):
    np.testing.assert_array_equal(sitk.GetArrayFromImage(cine).T, image_stack(clean))
    for index in [(0, 0, 0), (63, 0, 3), (7, 55, 5)]:
        ours = nib.affines.apply_affine(RAS_TO_LPS @ clean.grid.affine, index)
        np.testing.assert_allclose(cine.TransformIndexToPhysicalPoint((*index, 0))[:3], ours, atol=1e-3)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_a_file_reads_as_the_clean_study(suffix, compressed, cine, clean, tmp_path):
    saved(cine, tmp_path / f"cœur 1{suffix}", compressed)
    (case,) = Cases(tmp_path)
    assert case.name == "cœur 1"
    assert_same_stack(case.read(), clean)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_suffix_may_be_in_capitals(suffix, cine, clean, tmp_path):
    assert_same_stack(read(saved(cine, tmp_path / f"a{suffix}").rename(tmp_path / f"B{suffix.upper()}")), clean)


@pytest.mark.parametrize("kind", ["list", "time"])
@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_sequence_in_ras_reads_as_the_clean_study(place, kind, clean, tmp_path):
    *directions, origin = vectors(clean.grid.affine[:3].T)
    kinds = ["domain"] * 3
    directions.insert(place, "none")
    kinds.insert(place, kind)
    fields = ["space: RAS", f"space directions: {' '.join(directions)}", f"kinds: {' '.join(kinds)}"]
    voxels = np.moveaxis(image_stack(clean), 3, place)
    assert_same_stack(read(write_nrrd(tmp_path / "a.seq.nrrd", voxels, [*fields, f"space origin: {origin}"])), clean)


@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_space_with_time_keeps_its_handedness(place, clean, tmp_path):
    *directions, origin = vectors(np.pad(clean.grid.affine[:3].T, ((0, 0), (0, 1))))
    directions.insert(place, "(0,0,0,1)")
    fields = ["space: RAST", f"space directions: {' '.join(directions)}", f"space origin: {origin}"]
    voxels = np.moveaxis(image_stack(clean), 3, place)
    assert_same_stack(read(write_nrrd(tmp_path / "a.nrrd", voxels, fields)), clean)


def test_a_time_axis_beside_compressed_or_detached_data_is_read(clean, tmp_path):
    *directions, origin = vectors(clean.grid.affine[:3].T)
    fields = ["space: RAS", f"space directions: {' '.join(directions)} none", "kinds: space space space time"]
    path = write_nrrd(tmp_path / "a.nrrd", image_stack(clean), ["# A note", *fields, f"space origin: {origin}", "a:=b"])
    header, _, data = path.read_bytes().replace(b"encoding: raw", b"encoding: gzip").partition(b"\n\n")
    path.write_bytes(header + b"\n\n" + gzip.compress(data, 1))
    (tmp_path / "b.nhdr").write_bytes(header + b"\ndata file: b 1.raw.gz\n")
    (tmp_path / "b 1.raw.gz").write_bytes(gzip.compress(data, 1))
    for name in ("a.nrrd", "b.nhdr"):
        assert_same_stack(read(tmp_path / name), clean)


def test_a_time_axis_with_a_unit_gives_the_phases_times(clean, tmp_path):
    fields = ["spacings: 100 3 3.5 12", "kinds: time space space space", 'units: "ms" "mm" "mm" "mm"']
    study = read(write_nrrd(tmp_path / "a.nrrd", np.moveaxis(image_stack(clean), 3, 0), fields))
    np.testing.assert_array_equal(image_stack(study), image_stack(clean))
    assert (study.slice_distance_mm, study.phase_times_ms[:2]) == (12, (0, 100))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize("phases", [0, slice(None)])
def test_the_mask_lies_on_the_inputs_voxels(order, phases, clean, tmp_path):
    nib.save(as_nifti(clean).as_reoriented(np.array([[axis, -1] for axis in order])), tmp_path / "source.nii")
    image = sitk.ReadImage(tmp_path / "source.nii")[:, :, :, phases]
    study = read(saved(image, tmp_path / "a.mha"))
    write_on_grid(image_stack(study), study.grid, tmp_path / "mask.nii.gz")
    mask = sitk.ReadImage(tmp_path / "mask.nii.gz")
    assert (len(study.short_axis), study.slice_distance_mm) == (
        SLICES,
        pytest.approx(clean.slice_distance_mm, abs=1e-4),
    )
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), sitk.GetArrayFromImage(image))
    for geometry in (sitk.Image.GetOrigin, sitk.Image.GetSpacing, sitk.Image.GetDirection):
        np.testing.assert_allclose(geometry(mask), geometry(image), atol=1e-4)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_truncated_file_is_refused(suffix, compressed, cine, tmp_path):
    path = saved(cine, tmp_path / f"a{suffix}", compressed)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(InputError, match=r"cannot be read \(.*(expected|damaged)"):
        read(path)


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_header_without_its_data_is_refused(suffix, cine, tmp_path):
    path = saved(cine, tmp_path / f"a{suffix}")
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match=r"cannot be read \(.*(a\.raw|missing)"):
        read(path)


@pytest.mark.parametrize(
    ("size", "kind", "spacing", "message"),
    [
        ((64, 64, 8), sitk.sitkInt16, (1, 1, 1), "no voxel spacing"),
        ((64, 64, 8), sitk.sitkInt16, (0.0015, 0.0015, 0.008), "pixel spacing of 0.0015"),
        ((64, 64), sitk.sitkInt16, (2, 2), "single slice"),
        ((64, 64, 8), sitk.sitkVectorUInt8, (2, 2, 8), "colour"),
        ((64, 64, 8), sitk.sitkComplexFloat32, (2, 2, 8), "complex"),
    ],
)
def test_an_unusable_image_is_refused(size, kind, spacing, message, tmp_path):
    image = sitk.Image(size, kind)
    image.SetSpacing(spacing)
    with pytest.raises(InputError, match=message):
        read(saved(image, tmp_path / "a.nrrd"))


def test_too_many_pixels_are_refused_from_the_header(cine, tmp_path, monkeypatch):
    path = saved(cine, tmp_path / "a.mhd")
    (tmp_path / "a.raw").unlink()
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read(path)


def test_reading_dicom_does_not_import_itk(clean_folder):
    script = "import sys, lvbundle; lvbundle.Cases(sys.argv[1])[0].read(); print('SimpleITK' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, clean_folder], text=True) == "False\n"
