"""A synthetic beating heart with exactly known volumes."""

from lvbundle.phantom.dicom import datasets, write_dicom
from lvbundle.phantom.model import Phantom

__all__ = ["Phantom", "datasets", "write_dicom"]
