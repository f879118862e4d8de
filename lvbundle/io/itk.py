"""NRRD and MetaImage files, read by ITK, as the NIfTI images of the same voxels and geometry."""

from pathlib import Path

import nibabel as nib
import numpy as np

from lvbundle.errors import InputError
from lvbundle.io.limits import check_pixel_count

READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}


def load(path: Path) -> nib.Nifti1Image:
    """Phases are the file's fourth axis, or its voxels' components, as in a sequence from 3D Slicer."""
    import SimpleITK as sitk  # Only these formats pay for its import.

    reader = sitk.ImageFileReader()
    reader.SetImageIO(READERS[path.suffix.lower()])
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        components = reader.GetNumberOfComponents()
        check_pixel_count(components * int(np.prod(reader.GetSize(), dtype=float)), path.name)
        image = reader.Execute()
    except RuntimeError as error:
        raise ValueError(_cause(error)) from error

    dimensions, voxels = image.GetDimension(), sitk.GetArrayFromImage(image)
    if dimensions < 3:
        raise InputError(f"{path.name} holds a single slice; give the whole short-axis stack.")
    if components in (3, 4) and voxels.dtype == np.uint8:
        raise InputError(f"{path.name} holds colour voxels; give the magnitude images.")
    voxels = voxels.transpose(*reversed(range(dimensions)), *range(dimensions, voxels.ndim))

    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (dimensions, dimensions)) * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]
    # ITK converts to LPS, unless time is an axis of the file's space.
    space = image.GetMetaData("NRRD_space") if image.HasMetaDataKey("NRRD_space") else ""
    affine[:2] *= [[1 if "right" in space else -1], [1 if "anterior" in space else -1]]
    result = nib.Nifti1Image(voxels, affine, dtype=voxels.dtype)
    result.set_qform(affine, code="scanner")
    result.set_sform(affine, code="scanner")
    result.header.set_xyzt_units("mm")
    return result


def _cause(error: RuntimeError) -> str:
    """ITK's last line, without the names of its functions. MetaImage's gives a stale system error."""
    last = str(error).strip().rpartition("\n")[2]
    if last.startswith("Reason:"):
        return "its header or its data are damaged or missing"
    return last.rpartition(": ")[2].rstrip(".")
