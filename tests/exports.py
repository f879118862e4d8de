"""Changing the phantom as scanners and converters do, and reading it back."""

import pickle

import nibabel as nib
import numpy as np
from dicom_forms import set_pixels
from pydicom.uid import generate_uid

from lvbundle import Cases
from lvbundle.raster import image_stack


def read(path, roles=None):
    (case,) = Cases(path, roles)
    return case.read()


def stack(images):
    return [image for image in images if image.SeriesNumber == 1]


def in_slice(images, index):
    phases = images[0].CardiacNumberOfImages
    return stack(images)[index * phases : (index + 1) * phases]


def without(images, gone):
    return [image for image in images if all(image is not other for other in gone)]


def as_series(images, number, **tags):
    """Copies in a series of their own."""
    copies, uid = pickle.loads(pickle.dumps(images)), generate_uid()
    for image in copies:
        image.update({"SeriesNumber": number, "SeriesInstanceUID": uid, "SOPInstanceUID": generate_uid(), **tags})
    return copies


def a_uid_per_file(images):
    for image in images:
        image.StudyInstanceUID, image.SeriesInstanceUID, image.FrameOfReferenceUID = (generate_uid() for _ in "123")
        image.SeriesNumber, image.InstanceNumber, image.SeriesDescription, image.PatientID = (None, None, "", "")
    return images


def mirror(image):
    """The same anatomy, stored with its columns reversed."""
    along_row = np.array(image.ImageOrientationPatient[:3], float)
    move(image, along_row * image.PixelSpacing[1] * (image.Columns - 1))
    image.ImageOrientationPatient = [*(-along_row).tolist(), *image.ImageOrientationPatient[3:]]
    set_pixels(image, image.pixel_array[:, ::-1])


def transpose(image):
    set_pixels(image, image.pixel_array.T)
    image.ImageOrientationPatient = [*image.ImageOrientationPatient[3:], *image.ImageOrientationPatient[:3]]
    image.PixelSpacing = list(image.PixelSpacing)[::-1]


def move(image, offset_mm):
    image.ImagePositionPatient = (np.array(image.ImagePositionPatient, float) + offset_mm).round(5).tolist()


def as_nifti(study):
    return nib.Nifti1Image(image_stack(study), study.grid.affine)


def codes(study):
    return [flag.code for flag in study.flags]


def assert_same_stack(study, clean):
    np.testing.assert_allclose(study.grid.affine, clean.grid.affine, atol=1e-3)
    np.testing.assert_allclose(image_stack(study), image_stack(clean), atol=0.5)
