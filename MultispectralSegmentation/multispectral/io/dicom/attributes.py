"""DICOM attributes, wherever a file keeps them."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from ...base.errors import InputError
from ...image.identity import Identity

_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "DiffusionBValue": "MRDiffusionSequence",
    "FrameType": "MRImageFrameTypeSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
    "StackID": "FrameContentSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameAcquisitionDateTime": "FrameContentSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "RealWorldValueSlope": "RealWorldValueMappingSequence",
    "RealWorldValueIntercept": "RealWorldValueMappingSequence",
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
}
DAMAGE = (
    AttributeError, BytesLengthException, EOFError, IndexError, InvalidDicomError, KeyError,
    NotImplementedError, OSError, TypeError, ValueError, struct.error, zlib.error,
)  # fmt: skip
_tag = cache(Tag)
_INDICES = Tag("DimensionIndexValues")


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except DAMAGE as error:
        raise InputError(f"{path}: the DICOM file is truncated or damaged.") from error


def value_of(dataset: Dataset, name: str) -> Any:
    """As `dataset.get`, which would parse the same bytes again for each slice of a series."""
    tag = _tag(name)
    element: Any = dataset.get_item(tag)
    if isinstance(element, RawDataElement) and _is_plain(name):
        return _parsed(name, element.VR, element.value, element.is_little_endian)
    return None if element is None else dataset[tag].value


@cache
def _is_plain(name: str) -> bool:
    """Whether its meaning depends on no other attribute, as text does on the character set."""
    return dictionary_VR(name) in ("CS", "DS", "IS", "UI", "US")


@lru_cache(256)
def _parsed(name: str, vr: str | None, value: bytes | None, little_endian: bool) -> Any:
    raw = RawDataElement(_tag(name), vr, len(value or b""), value, 0, vr is None, little_endian)
    return convert_raw_data_element(raw).value


def frame_value(header: Dataset, frame: int, name: str) -> Any:
    """Enhanced files keep an attribute with the frame or with all frames; classic ones at the top."""
    group = _FUNCTIONAL_GROUPS.get(name)
    for kind, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if group and (groups := value_of(header, kind)) and (found := value_of(groups[index], group)):
            return value_of(found[0], name)
    return value_of(header, name)


def attributes_of(header: Dataset, frame: int) -> dict[tuple[int, int], str]:
    """All that may set a frame apart from others, as text. Each of its indices has a key of its own."""
    groups = value_of(header, "PerFrameFunctionalGroupsSequence")
    found = {}
    with suppress(*DAMAGE):
        for element in (groups[frame] if groups else header).iterall():
            if element.VR != "SQ":
                values = np.ravel(element.value) if element.tag == _INDICES else [element.value]
                for place, value in enumerate(values):
                    found[int(element.tag), place] = f"{element.name} {value}"
    return found


def is_per_frame(header: Dataset, name: str) -> bool:
    groups = value_of(header, "PerFrameFunctionalGroupsSequence")
    return bool(groups) and _tag(_FUNCTIONAL_GROUPS[name]) in groups[0]


def frame_numbers(header: Dataset, frame: int, name: str, *shape: int) -> np.ndarray:
    numbers = np.array(list(frame_value(header, frame, name)), float).reshape(shape)
    if not np.isfinite(numbers).all():
        raise ValueError(name)
    return numbers


def frame_count(header: Dataset) -> int:
    return int(value_of(header, "NumberOfFrames") or 1)


def private_value(header: Dataset, group: int, creator: str, element: int) -> Any:
    try:
        return header.get_private_item(group, element, creator).value
    except KeyError:
        return None


def text_of(value: object) -> str:
    """As it stands in the file. A backslash in a name is against the standard, and makes it a list."""
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value or "")


def decimals(values: Iterable[float]) -> list[str]:
    """Within the 16 bytes of a decimal string."""
    return [f"{value:.9g}" for value in values]


def identity_of(header: Dataset, frame_uid: object) -> Identity:
    return Identity.from_dicom(header.get("PatientID"), header.get("PatientName"), frame_uid)


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
