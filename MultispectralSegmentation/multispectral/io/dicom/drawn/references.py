"""Finding the series that a structure file refers to, beside that file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from ....base.errors import InputError
from ...paths import looks_like_dicom
from ..attributes import DAMAGE
from ..series import Series, slices_in
from ..stacks import stacks_of

_SERIES_UID = Tag("SeriesInstanceUID")
# More folders than this are a cohort, not one study. The first few files tell what a folder holds.
_MOST_FOLDERS, _FIRST_FILES = 100, 3


def referenced_series(dataset: Dataset) -> set[str]:
    series = [
        item
        for frame in dataset.get("ReferencedFrameOfReferenceSequence") or ()
        for study in frame.get("RTReferencedStudySequence") or ()
        for item in study.get("RTReferencedSeriesSequence") or ()
    ]
    listed = series or dataset.get("ReferencedSeriesSequence") or ()
    return {str(item.SeriesInstanceUID) for item in listed if item.get("SeriesInstanceUID")}


def series_beside(dataset: Dataset, path: Path) -> Series | None:
    """In the file's folder, or in one within, around or next to that. None unless it can be read."""
    wanted = referenced_series(dataset)
    own = path.absolute().parent
    for folder in [own, *_folders(own), own.parent, *_folders(own.parent)] if wanted else ():
        with suppress(InputError, OSError):
            files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
            if folder == own or any(_series_of(file) in wanted for file in files[:_FIRST_FILES]):
                stacks = stacks_of(slices_in([file for file in files if _series_of(file) in wanted]))
                if stacks:
                    return Series.of(max((stack.slices for stack in stacks.values()), key=len), folder)
    return None


def _folders(parent: Path) -> Iterator[Path]:
    with suppress(OSError):
        folders = sorted(item for item in parent.iterdir() if item.is_dir() and not item.name.startswith("."))
        yield from folders if len(folders) <= _MOST_FOLDERS else ()


def _series_of(path: Path) -> str:
    return str(start_of(path).get("SeriesInstanceUID"))


def start_of(path: Path) -> Dataset:
    """A file's attributes up to its series' UID; none if it is not DICOM."""
    with suppress(*DAMAGE):
        if path.is_file() and looks_like_dicom(path):
            with open(path, "rb") as file:
                return read_partial(file, lambda tag, *_: tag > _SERIES_UID, force=True)
    return Dataset()
