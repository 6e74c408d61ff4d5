"""Long sequences as little-endian bytes. pydicom would encode what their items share again for each."""

import struct

from pydicom import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import ItemTag, Tag


def encoded(dataset: Dataset, *, implicit: bool) -> bytes:
    """Of attributes that hold only ASCII."""
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, implicit
    write_dataset(buffer, dataset)
    return buffer.getvalue()


def start_of_element(name: str | int, length: int, vr: bytes = b"") -> bytes:
    """Without a `vr`, as in an implicit file. With one, it must be of those that take a long length."""
    tag = Tag(name)
    return struct.pack("<HH", tag.group, tag.element) + (vr and vr + b"\0\0") + struct.pack("<I", length)


def text_element(name: str, text: str) -> bytes:
    """In an implicit file."""
    value = text.encode() + b" " * (len(text) % 2)
    return start_of_element(name, len(value)) + value


def sequence_item(*elements: bytes) -> bytes:
    """The elements must be in the order of their tags."""
    return b"".join([start_of_element(ItemTag, sum(map(len, elements))), *elements])
