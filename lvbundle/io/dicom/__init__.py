"""DICOM files to studies: images, then cines, then the stack."""

import sys
from importlib import import_module

# pydicom loads GDCM, which takes any folder named "dl" on the path for Python 2's module of that name, and fails.
# MONAI may have tried already, and left parts of pydicom behind.
if "pydicom" not in sys.modules:
    for _name in [name for name in sys.modules if name.startswith("pydicom.")]:
        del sys.modules[_name]
    _folder, sys.modules["dl"] = sys.modules.get("dl"), None  # type: ignore[assignment]
    import_module("pydicom")
    del sys.modules["dl"]
    if _folder is not None:
        sys.modules["dl"] = _folder
