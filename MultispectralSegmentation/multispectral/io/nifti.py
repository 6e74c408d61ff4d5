"""NIfTI files.

ITK's reader turns NaN into 0, fills a truncated file with zeros, and takes the voxels of `x.nii` when asked
for `x.nii.gz`. So the files are read here, and placed by ITK's rules, which are Slicer's.
"""

import gzip
import html
import math
import re
import zlib
from collections.abc import Sequence
from io import BufferedIOBase
from itertools import product
from pathlib import Path

import numpy as np

from .. import __version__
from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.grid import Grid
from ..image.identity import Identity
from .notes import note
from .stored import SWAP_LPS_RAS, Stored, checked_grid
from .voxel_bytes import write_voxels

# Each field's type and offset in NIfTI-1, then in NIfTI-2.
_FIELDS = {
    "size": (("i4", 0), ("i4", 0)),
    "dim": (("8i2", 40), ("8i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "bitpix": (("i2", 72), ("i2", 14)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "offset": (("f4", 108), ("i8", 168)),
    "slope": (("f4", 112), ("f8", 176)),
    "intercept": (("f4", 116), ("f8", 184)),
    "units": (("u1", 123), ("i4", 500)),
    "description": (("S80", 148), ("S80", 240)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quaternion": (("3f4", 256), ("3f8", 352)),
    "qoffset": (("3f4", 268), ("3f8", 376)),
    "sform": (("(3,4)f4", 280), ("(3,4)f8", 400)),
    "magic": (("S4", 344), ("S4", 4)),
}
_NIFTI_1, _NIFTI_2 = (
    np.dtype({name: layouts[version] for name, layouts in _FIELDS.items()} | {"last": ("u1", size - 1)})  # type: ignore[call-overload]
    for version, size in enumerate((348, 540))
)
_TYPES = {
    2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8",
}  # fmt: skip
_RGB, _RGBA = 128, 2304
_MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_SPACE, _MILLIMETRES = 1, 2
_ITK_SHEAR_TOLERANCE = 1e-4
_MOST_EXTENSION_BYTES = 2**20
# So much is unpacked before ITK has opened the file.
_MOST_BYTES_WITHOUT_ITK = 2**20
_LABEL = re.compile(r'<Label\b[^<>]*\bKey="(\d{1,10})"[^<>]*>(?:<!\[CDATA\[(.{,200}?)\]\]>|([^<]*))</Label>')
MAX_SIDE = 2**15 - 1


def read_nifti(path: Path) -> Stored:
    with open(path, "rb") as file:
        stream: BufferedIOBase = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            header = _read_header(stream, path)
            sides = _sides(header, path)
            grid = checked_grid(sides[2::-1], _ijk_to_ras(header), path)
            names = _label_names(stream, header)
            frames = _read_frames(stream, header, (math.prod(sides[3:]), *grid.shape), path)
        except EOFError as error:
            raise InputError(f"{path}: the file is truncated. Copy or download it again.") from error
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the compressed data is damaged ({error}).") from error
    if header["datatype"] not in (_RGB, _RGBA):
        frames = _scaled(frames, float(header["slope"]), float(header["intercept"]))
    _note_other_readings(header, grid, path)
    return Stored(frames, grid, {}, Identity.from_text(header["description"].decode("latin-1")), names)


def write_nifti(frames: Sequence[np.ndarray], grid: Grid, path: Path, identity: Identity) -> None:
    """The grid's axes must be at right angles."""
    dtype = frames[0].dtype
    spacing = grid.spacing[::-1]
    rotation = grid.ijk_to_ras[:3, :3] / spacing
    handedness = np.sign(np.linalg.det(rotation))
    header = np.zeros((), _NIFTI_1.newbyteorder("<"))
    header["size"], header["magic"], header["offset"] = _NIFTI_1.itemsize, b"n+1", _NIFTI_1.itemsize + 4
    header["dim"] = [3 if len(frames) == 1 else 4, *grid.shape[::-1], len(frames), 1, 1, 1]
    header["datatype"] = next(code for code, name in _TYPES.items() if name == dtype.str[1:])
    header["bitpix"], header["slope"], header["units"] = 8 * dtype.itemsize, 1, _MILLIMETRES
    header["pixdim"] = [handedness, *spacing, 1, 1, 1, 1]
    header["description"] = f"multispectral {__version__} {identity.to_text()}".strip().encode()
    header["qform_code"] = header["sform_code"] = _SCANNER_SPACE
    header["quaternion"] = _quaternion(rotation * [1, 1, handedness])
    header["qoffset"], header["sform"] = grid.ijk_to_ras[:3, 3], grid.ijk_to_ras[:3]
    with open(path, "wb") as file:
        write_voxels(file, zip(frames), path.suffix == ".gz", prefix=header.tobytes() + bytes(4))


def _read_header(stream: BufferedIOBase, path: Path) -> np.void:
    start = stream.read(4)
    for layout in (_NIFTI_1, _NIFTI_2):
        for order, mark in (("little", "<"), ("big", ">")):
            if start == layout.itemsize.to_bytes(4, order):  # type: ignore[arg-type]
                data = start + stream.read(layout.itemsize - 4)
                if len(data) < layout.itemsize:
                    raise EOFError
                return np.frombuffer(data, layout.newbyteorder(mark))[0]  # type: ignore[arg-type]
    raise InputError(f"{path}: this is not a NIfTI file, despite its name.")


def _sides(header: np.void, path: Path) -> tuple[int, ...]:
    """The lengths of i, j, k and any further axes."""
    rank, *sides = header["dim"].tolist()
    if not 2 <= rank <= 7 or min(sides[:rank]) < 1 or not 0 <= header["offset"] < 2**31:
        raise InputError(f"{path}: the NIfTI header is damaged.")
    check_voxels(sides[:rank], str(path))
    return (*sides[:rank], 1) if rank == 2 else tuple(sides[:rank])


def _label_names(stream: BufferedIOBase, header: np.void) -> dict[int, str]:
    """TotalSegmentator and Connectome Workbench list them in an extension of the header."""
    extensions = stream.read(
        max(min(int(header["offset"]) - header.dtype.itemsize, _MOST_EXTENSION_BYTES), 0)
    )
    listed = _LABEL.findall(extensions.decode(errors="replace"))
    return {
        int(value): name for value, literal, escaped in listed if (name := literal or html.unescape(escaped))
    }


def _read_frames(stream: BufferedIOBase, header: np.void, shape: tuple[int, ...], path: Path) -> np.ndarray:
    code = int(header["datatype"])
    colours = {_RGB: 3, _RGBA: 4}.get(code, 1)
    if colours == 1 and code not in _TYPES:
        raise InputError(f"{path}: its voxels are not real numbers (NIfTI data type {code}).")
    dtype = np.dtype(_TYPES.get(code, "u1"))
    start = max(int(header["offset"]), header.dtype.itemsize + 4)
    rows, row_bytes = math.prod(shape[:-1]), shape[-1] * colours * dtype.itemsize
    if isinstance(stream, gzip.GzipFile) and rows * row_bytes <= _MOST_BYTES_WITHOUT_ITK:
        stream.seek(start)
        data = np.empty(rows * row_bytes, np.uint8)
        if stream.readinto(data.data) < len(data):
            raise EOFError
        try:
            stream.read(1)  # reaching the end checks the sum
        except gzip.BadGzipFile as error:
            if "Not a gzipped file" not in str(error):  # like gzip itself, pass over what follows the end
                raise
    elif isinstance(stream, gzip.GzipFile):
        from .itk import gunzipped

        data = gunzipped(path, start, rows, row_bytes)
    elif path.stat().st_size < start + rows * row_bytes:
        raise EOFError
    else:
        data = np.fromfile(path, np.uint8, rows * row_bytes, offset=start)
    voxels = data.view(dtype).reshape(*shape, colours)
    if not header.dtype["size"].isnative:
        voxels.byteswap(inplace=True)
    return np.moveaxis(voxels[..., :3], -1, 0).reshape(-1, *shape[1:])


def _note_other_readings(header: np.void, grid: Grid, path: Path) -> None:
    """nibabel, FSL and most other programs take the sform as it stands."""
    if header["sform_code"] <= 0:
        return
    sform = header["sform"] * _MILLIMETRES_PER_UNIT.get(int(header["units"]) & 7, 1.0)
    corners = np.array([(*corner, 1) for corner in product(*((0, side - 1) for side in grid.shape[::-1]))])
    with np.errstate(invalid="ignore"):
        apart = np.linalg.norm(corners @ (sform - grid.ijk_to_ras[:3]).T, axis=1).max()
    if apart > grid.spacing.min() / 2:
        note(
            f"{path}: its sform disagrees with the rest of its header. It was read as Slicer reads it; other "
            f"programs, such as nibabel and FSL, will place it up to {apart:.1f} mm elsewhere."
        )


def _scaled(frames: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    intercept = intercept if math.isfinite(intercept) else 0.0
    if slope == 0 or not math.isfinite(slope) or (slope, intercept) == (1, 0):
        return frames
    scaled = frames.astype(np.result_type(frames.dtype, np.float32), copy=False)
    scaled *= slope
    scaled += intercept
    return scaled


def _ijk_to_ras(header: np.void) -> np.ndarray:
    spacing = np.nan_to_num(header["pixdim"][1:4], posinf=0, neginf=0).astype(float)
    spacing[spacing == 0] = 1
    matrix = np.eye(4)
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix[:3] = _placement(header, spacing)
        if header["dim"][0] == 2:  # Slicer keeps only the part that lies in the axial plane
            matrix[2], matrix[:, 2] = np.eye(4)[2], np.eye(4)[2]
            matrix[:2, :2] *= np.abs(spacing[:2]) / np.linalg.norm(matrix[:2, :2], axis=0)
    matrix[: min(header["dim"][0], 3)] *= _MILLIMETRES_PER_UNIT.get(int(header["units"]) & 7, 1.0)
    return matrix


def _placement(header: np.void, spacing: np.ndarray) -> np.ndarray:
    """The sform counts if there is no qform, or if it is in scanner space and has no shear."""
    has_qform, has_sform = header["qform_code"] > 0, header["sform_code"] > 0
    if has_sform:
        sform = header["sform"].astype(float)
        axes = sform[:, :3] / np.linalg.norm(sform[:, :3], axis=0)
        square = np.abs(axes @ axes.T - np.eye(3)).max() <= _ITK_SHEAR_TOLERANCE
        if square and (not has_qform or header["sform_code"] == _SCANNER_SPACE):
            return np.column_stack([axes * spacing, sform[:, 3]])
        if not has_qform:
            return sform
    if not has_qform:
        return SWAP_LPS_RAS[:3] * [*spacing, 0]
    handedness = -1 if header["pixdim"][0] < 0 else 1
    axes = _rotation(header["quaternion"].astype(float)) * [1, 1, handedness]
    return np.column_stack([axes * spacing, header["qoffset"]])


def _rotation(vector: np.ndarray) -> np.ndarray:
    """The rotation of the unit quaternion with this vector part.

    Loading scipy's rotations would double the time of a quick command such as `margin`.
    """
    rest = 1 - vector @ vector
    if rest < 1e-7:  # a half turn, blurred by single precision
        vector, rest = vector / np.linalg.norm(vector), 0
    cross = np.cross(np.eye(3), vector)
    return np.eye(3) + 2 * math.sqrt(rest) * cross + 2 * cross @ cross


def _quaternion(rotation: np.ndarray) -> np.ndarray:
    """The inverse of `_rotation`, as an eigenvector, which stays exact near half turns (Bar-Itzhack 2000)."""
    trace, skew = np.trace(rotation), (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    symmetric = np.block([[rotation + rotation.T - trace * np.eye(3), skew[:, None]], [skew, trace]])
    quaternion = np.linalg.eigh(symmetric)[1][:, -1]
    return quaternion[:3] * math.copysign(1, quaternion[3])
