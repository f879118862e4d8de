"""DICOM files to studies: images, then cines, then the stack."""
