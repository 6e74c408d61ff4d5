"""Making DICOM objects."""

from typing import Any

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian

from ..atomic import whole_file
from ..paths import PathLike


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def save(dataset: Dataset, path: PathLike) -> None:
    """In Implicit VR Little Endian, which every system reads and which has no limit on a contour's length."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    with whole_file(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)
