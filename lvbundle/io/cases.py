"""From the paths that a user gives to named studies."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from lvbundle.errors import InputError
from lvbundle.io import itk, nifti
from lvbundle.io.dicom import reader, selection
from lvbundle.io.dicom.headers import Headers
from lvbundle.io.dicom.search import find_studies
from lvbundle.io.files import names_in_zip
from lvbundle.io.folders import idle_folders, walk
from lvbundle.io.limits import MAX_FOLDER_FILES, check_geometry
from lvbundle.io.output_folder import INDEX, SUMMARY
from lvbundle.io.searching import Search
from lvbundle.roles import GivenRoles, Roles, parse_roles, roles_by_case
from lvbundle.study import Series, Study

IMAGE_SUFFIXES = (".nii.gz", ".nii", *itk.READERS)
OWN_CASE_SUFFIXES = (*IMAGE_SUFFIXES, ".zip")
FILES_A_STUDY = 400
"""What a zip counts as in the progress of a search."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    """A study that has been found but not yet read. An input that holds none is a case that fails to read."""

    name: str
    identity: str
    """A hash of where it lies: the same in every run."""
    load: Callable[[Roles], Study]
    source: str
    """The file or folder that it lies in, from the input's name on. `Cases` keeps it only where names collide."""
    list_series: Callable[[Roles], tuple[Series, ...]] | None = None
    """From DICOM headers alone, so also for a study that cannot be read. It refuses roles that cannot be."""
    roles: Roles = field(default_factory=Roles)

    def read(self) -> Study:
        try:
            study = self.load(self.roles)
        except MemoryError as error:
            raise InputError(f"{self.name} does not fit in the free memory; use a machine with more.") from error
        check_geometry(study, self.name)
        return study


class Cases(Sequence[Case]):
    """The studies in some inputs, under distinct names. The inputs are searched on first use.

    `roles` overrides what series are used for: `{7: "three_chamber"}`, or `{"case:7": ...}` among several studies.
    """

    def __init__(self, inputs: str | Path | Sequence[str | Path], roles: GivenRoles = None) -> None:
        self.inputs = [Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
        self.choices = parse_roles(roles)
        self._cases: list[Case] | None = None

    def search(self, search: Search | None = None) -> list[Case]:
        """Only the first call searches."""
        if self._cases is None:
            self._cases = self._named(search or Search())
        return self._cases

    def _named(self, search: Search) -> list[Case]:
        paths = [Path(os.path.abspath(path)) for path in self.inputs]  # noqa: PTH100  A link keeps its own name.
        found = {case.identity: case for cases in search.each(_find, paths) for case in cases}.values()
        # Some file systems ignore letter case.
        names = Counter(case.name.casefold() for case in found)
        names.update((SUMMARY, INDEX))
        cases = [
            replace(case, name=f"{case.name}-{case.identity[:6]}", source=printable(case.source))
            if names[case.name.casefold()] > 1
            else replace(case, source="")
            for case in found
        ]
        roles = roles_by_case(self.choices, [case.name for case in cases])
        for case in cases:
            if roles[case.name].choices and case.list_series:
                case.list_series(roles[case.name])  # A mistyped role stops the run before it fails a good study.
        return [replace(case, roles=roles[case.name]) for case in cases]

    def __len__(self) -> int:
        return len(self.search())

    def __getitem__(self, index: int) -> Case:  # type: ignore[override]
        return self.search()[index]


def _name(file_name: str) -> str:
    suffix = next((suffix for suffix in OWN_CASE_SUFFIXES if file_name.lower().endswith(suffix)), "")
    return printable(file_name[: len(file_name) - len(suffix)].lstrip(".")) or "study"


def printable(text: str) -> str:
    """Without control characters, which would act on a terminal."""
    return "".join(letter if letter.isprintable() else "_" for letter in text)


def _identity(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def _failed(path: Path, error: Exception) -> Case:
    if isinstance(error, InputError | OSError):
        message = str(error)
    else:
        logger.error("Searching %s met a fault in lvbundle", printable(path.name), exc_info=error)
        message = f"A fault in lvbundle ({type(error).__name__}) stopped the search; please report it."
    return Case(_name(path.name), _identity(path), partial(_fail, printable(message)), path.name)


def _fail(message: str, roles: Roles) -> Study:
    raise InputError(message)


def _read_image_file(path: Path, roles: Roles) -> Study:
    return nifti.read_study(path)


def _no_series(name: str, roles: Roles) -> tuple[Series, ...]:
    roles.by_number((), name)
    return ()


def _read_dicom(headers: Headers, container: Path, name: str, faults: Sequence[str], roles: Roles) -> Study:
    return reader.read_study(headers.read(name), container, name, faults, roles)


def _dicom_series(headers: Headers, name: str, roles: Roles) -> tuple[Series, ...]:
    return selection.list_series(headers.read(name), name, roles)


def _find(path: Path, search: Search) -> list[Case]:
    try:
        if path.is_dir():
            return _in_folder(path, search)
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path.")
        if path.name.lower().endswith(IMAGE_SUFFIXES):
            search.done()
            name = _name(path.name)
            return [Case(name, _identity(path), partial(_read_image_file, path), path.name, partial(_no_series, name))]
        if path.suffix.lower() == ".zip":
            cases = _in_dicom(path, names_in_zip(path), path, search)
            remedy = "unpack it if it holds image files or other zips"
        else:
            cases = _in_dicom(path.parent, [path.name], path, search)
            remedy = "give a DICOM folder or zip, or a NIfTI, NRRD or MetaImage file"
        if not cases:
            raise InputError(f"{path.name} holds no DICOM images; {remedy}.")
        return cases
    except Exception as error:  # Whatever is wrong with one input, the others go on.
        search.done()
        return [_failed(path, error)]


def _in_folder(folder: Path, search: Search) -> list[Case]:
    own_cases: list[str] = []
    others: list[str] = []
    unreadable: list[OSError] = []
    for name in walk(folder, unreadable.append):
        (own_cases if name.lower().endswith(OWN_CASE_SUFFIXES) else others).append(name)
        if len(own_cases) + len(others) > MAX_FOLDER_FILES:
            raise InputError(f"{folder.name} has over {MAX_FOLDER_FILES:,} files; analyse its studies in several runs.")

    files = max(len(others) + FILES_A_STUDY * len(own_cases), 1)
    cases = _in_dicom(folder, others, folder, search.part(len(others) / files), alone=not own_cases)
    paths = [folder / name for name in own_cases]
    for path, found in zip(paths, search.part(1 - len(others) / files).each(_find, paths), strict=True):
        within = path.parent.relative_to(folder.parent)
        cases += (replace(case, source=(within / case.source).as_posix()) for case in found)
    if cases:
        cases += _empty_studies(folder, cases)
    for error in unreadable:
        cases.append(_failed(Path(error.filename), InputError(f"The folder cannot be read ({error.strerror}).")))
    if not cases:
        raise InputError(f"{folder.name} holds no DICOM images, zips or image files; check the path.")
    return cases


def _empty_studies(folder: Path, cases: list[Case]) -> list[Case]:
    """Where every study has a subfolder, one without a study may be an export that failed.

    It may as well be a viewer or notes, or any folder beside a single study, so those are only named.
    """
    used = {"".join(PurePosixPath(case.source).parts[1:2]) for case in cases}
    is_cohort = len(used) > 1 and all((folder / name).is_dir() for name in used)
    failed = []
    for path, empty in idle_folders(folder, used) if "" not in used else ():
        if empty and is_cohort:
            failed.append(_failed(path, InputError(f"{path.name} is empty; export its study again, or remove it.")))
        else:
            logger.warning("The folder %s holds no study; if it should, export that again.", printable(path.name))
    return failed


def _in_dicom(container: Path, names: Sequence[str], given: Path, search: Search, alone: bool = True) -> list[Case]:
    """A study is named after what was given, or, where that is a folder with more, after the folder that is its own."""
    studies = find_studies(container, names, search)
    own_folders = given.is_dir() and not (alone and len(studies) == 1)
    cases = []
    for found in studies:
        folder = found.folder
        name = _name(folder.parts[0] if own_folders and folder.parts else given.name)
        identity, source = _identity(container / found.first_file), str(container.name / folder)
        if isinstance(found.headers, Exception):
            cases.append(replace(_failed(given, found.headers), name=name, identity=identity, source=source))
        else:
            load = partial(_read_dicom, found.headers, container, name, found.faults)
            cases.append(Case(name, identity, load, source, partial(_dicom_series, found.headers, name)))
    return cases
