"""What a file really is, when it cannot be read as what its name says."""

import re
import zlib
from pathlib import Path

from ..base.errors import InputError
from .paths import format_of

_GZIP = b"\x1f\x8b"
_CONVERT = "Open it in Slicer, and save it as .nii.gz or .nrrd."
# How the content starts, the format in which it is read, and what to say of it.
_KINDS = (
    (rb"version https://git-lfs|(\.\./)*\.git/annex|/annex/objects", "", "only a pointer. Fetch its content "
     "with `git lfs pull` or `datalad get`."),
    (rb"\s*<(!DOCTYPE html|html|!doctype html)", "", "a web page. Download the image again."),
    (rb"PK\x03\x04|.{257}ustar|7z\xbc\xaf|Rar!|BZh[1-9]", "", "an archive. Unpack it first."),
    (_GZIP, "", "compressed twice. Unpack it once."),
    (rb".{344}n\+1\0|.{4}n\+2\0", "nifti", "a NIfTI file. Rename it to end in .nii or .nii.gz."),
    (rb".{344}ni1\0.{,4}\Z", "", f"only the header of a NIfTI pair. {_CONVERT}"),
    (rb"NRRD000", "nrrd", "an NRRD file. Rename it to end in .nrrd."),
    (rb".{128}DICM", "dicom", "a DICOM file. Give it no image extension."),
)  # fmt: skip


def refuse_stray(path: Path) -> None:
    """Returns if nothing more is known than that the file is unreadable."""
    with open(path, "rb") as file:
        start = file.read(4096)
    if is_packed := start.startswith(_GZIP):
        try:
            start = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(start, 512)
        except zlib.error:
            return
    for pattern, file_format, what in _KINDS:
        if re.match(pattern, start, re.DOTALL):
            if is_packed and file_format not in ("", "nifti"):
                raise InputError(f"{path}: this is compressed. Unpack it first.")
            if file_format != format_of(path):
                raise InputError(f"{path}: this is {what}")
            return
    if re.search(r"\.(mg[hz]|mnc|(img|hdr)(\.gz)?|gipl)$", path.name, re.IGNORECASE):
        raise InputError(f"{path}: this format is not read. {_CONVERT}")
