"""NRRD, and the header fields with which Slicer describes segments. ITK reads the voxels."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .. import __version__
from ..base.errors import InputError
from ..image.grid import Grid
from ..image.segmentation import Segment, Segmentation, default_color
from .headers import TextHeader
from .stored import Stored, ijk_to_lps
from .voxel_bytes import write_voxels

# A matrix from ijk to RAS, and the first and last index along each axis.
_REFERENCE_GEOMETRY = re.compile(r"Reference image geometry\|([^|]+)")
_AXIS = re.compile(r"\([^)]*\)|none")
_RESTATED = re.compile(r"(dimension|sizes|space ?directions|kinds|data ?file|line ?skip): ", re.I)
# They have an entry for each axis, and say nothing about place.
_DROPPED = re.compile(r"(spacings|thicknesses|axis ?m(in|ax)s|center(ing)?s|labels|units): ", re.I)
_WITH_TIME = re.compile(r"LPST|(left.posterior.superior|scanner.xyz|3D.(left|right).handed).time", re.I)
_OF_THE_SPACE = re.compile(r"(space ?(dimension|origin|units)?|measurement ?frame): ", re.I)
_ENCODINGS = ("raw", "txt", "text", "ascii", "hex", "gz", "gzip")


def read_nrrd(header: TextHeader) -> Stored:
    from .itk import read_with_itk, scratch_file

    if (encoding := header.fields.get("encoding", "raw")).lower() not in _ENCODINGS:
        raise InputError(f"{header.path}: its encoding, {encoding!r}, is not read. Save it as raw or gzip.")
    try:
        lines = _restated(header)
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        raise InputError(f"{header.path}: the NRRD header is truncated or damaged.") from error
    if not lines:
        return read_with_itk(header.path, "nrrd")
    with scratch_file("restated.nhdr", os.fsencode("\n".join([*lines, ""]))) as stand_in:
        return read_with_itk(header.path, "nrrd", stand_in)


def _restated(header: TextHeader) -> list[str]:
    """The header in ITK's terms, if it has time, a plane in 3D space or a list that is not called so."""
    fields = header.fields
    vectors = [_numbers(text) for text in _AXIS.findall(fields.get("spacedirections", ""))]
    kinds = fields.get("kinds", "").split() or ["domain"] * len(vectors)
    placed = [kind in ("domain", "space", "time", "???", "none") for kind in kinds]
    # Some programs write NaN for an axis that has no place, such as a list's.
    spare = max(len(vectors) - 3, placed.count(False))
    blank = [vector is not None and bool(np.isnan(vector).all()) for vector in vectors]
    if sum(blank) <= spare:
        vectors = [None if is_blank else vector for vector, is_blank in zip(vectors, blank, strict=True)]
    origin = _numbers(fields.get("spaceorigin", "none"))
    if not all(np.isfinite(vector).all() for vector in (*vectors, origin) if vector is not None):
        raise InputError(
            f"{header.path}: its space directions or origin hold NaN or infinity, so its voxels have no size "
            "or place. Save it again with its geometry."
        )
    has_time = bool(_WITH_TIME.fullmatch(fields.get("space", ""))) or fields.get("spacedimension") == "4"
    if has_time:
        vectors = [
            None if one is None or (one[3:].any() and not one[:3].any()) else one[:3] for one in vectors
        ]
    steps = [vector for vector in vectors if vector is not None]
    if not steps or len(steps[0]) != 3 or (len(steps) == sum(placed) == 3 and not (has_time or any(blank))):
        return []
    sizes = fields["sizes"].split()
    if len(steps) == 2:
        normal = np.cross(steps[0], steps[1])
        if not normal.any():
            raise InputError(f"{header.path}: the header's size, spacing or orientation is not usable.")
        vectors.append(normal / np.linalg.norm(normal))
        sizes.append("1")
    directions = ["none" if vector is None else _vector(vector.tolist()) for vector in vectors]
    lines = [line for line in header.lines if not (_RESTATED.match(line) or _DROPPED.match(line))]
    if has_time:
        lines = [line for line in lines if not _OF_THE_SPACE.match(line)]
        lines += [
            "space: LPS",
            *([] if origin is None else [f"space origin: {_vector(origin[:3].tolist())}"]),
        ]
    files = [str(file.absolute()) for file in header.data_files or [header.path]]
    skipped = int(fields.get("lineskip", 0)) + (0 if header.data_files else len(header.lines) + 1)
    return [
        *lines,
        f"dimension: {len(sizes)}",
        f"sizes: {' '.join(sizes)}",
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join('list' if step == 'none' else 'domain' for step in directions)}",
        f"line skip: {skipped}",
        *([f"data file: {files[0]}"] if len(files) == 1 else ["data file: LIST", *files]),
    ]


def _numbers(vector: str) -> np.ndarray | None:
    return None if vector == "none" else np.array(vector.strip("()").split(","), float)


def _vector(numbers: list[float]) -> str:
    return f"({','.join(map(repr, numbers))})"


def write_nrrd(frames: Sequence[np.ndarray], grid: Grid, path: Path, fields: Mapping[str, str]) -> None:
    """Several frames become the fastest axis, which is where Slicer and ITK expect layers."""
    *steps, origin = map(_vector, ijk_to_lps(grid)[:3].T.tolist())
    axes = [(str(side), step, "domain") for side, step in zip(grid.shape[::-1], steps, strict=True)]
    if len(frames) > 1:
        axes.insert(0, (str(len(frames)), "none", "list"))
    sizes, directions, kinds = map(" ".join, zip(*axes, strict=True))
    dtype = frames[0].dtype.name
    lines = [
        "NRRD0004",
        f"# Written by multispectral {__version__}",
        f"type: { {'float32': 'float', 'float64': 'double'}.get(dtype, dtype) }",
        f"dimension: {len(axes)}",
        "space: left-posterior-superior",
        f"sizes: {sizes}",
        f"space directions: {directions}",
        f"kinds: {kinds}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
        *(f"{key}:={_escaped(value)}" for key, value in fields.items()),
    ]
    with open(path, "wb") as file:
        file.write("\n".join([*lines, "", ""]).encode(errors="replace"))
        write_voxels(file, [frames], compress=True)


def segment_fields(segmentation: Segmentation) -> dict[str, str]:
    extent = " ".join(f"0 {side - 1}" for side in segmentation.grid.shape[::-1])
    # Without it, a segmentation that Slicer saves again, cropped, forgets the image's grid.
    geometry = ";".join([*map(repr, segmentation.grid.ijk_to_ras.ravel().tolist()), *extent.split()])
    fields = {
        "Segmentation_ConversionParameters": f"Reference image geometry|{geometry};|The image's grid&",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for number, segment in enumerate(segmentation.segments):
        tags = {key.replace(":", " "): value for key, value in segment.tags.items()}
        described = {
            "ID": f"Segment_{number + 1}",
            "Name": segment.name,
            "NameAutoGenerated": "0",
            "Color": " ".join(f"{share:.6g}" for share in segment.color),
            "ColorAutoGenerated": "0",
            "LabelValue": str(segment.label),
            "Layer": str(segment.layer),
            "Extent": extent,
            "Tags": "".join(f"{key}:{value}".replace("|", "/") + "|" for key, value in tags.items()),
        }
        fields |= {f"Segment{number}_{key}": value for key, value in described.items()}
    return fields


def described_segments(header: Mapping[str, str], layers: int, path: Path) -> list[Segment]:
    """The segments that a header lists: none, unless it is a segmentation's."""
    numbers = {int(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_(ID|Name)", key))}
    try:
        return [_segment(header, number, layers) for number in sorted(numbers)]
    except ValueError as error:
        raise InputError(f"{path}: the description of its segments is damaged ({error}).") from error


def uncropped_grid(header: Mapping[str, str], grid: Grid) -> Grid:
    """The grid of the image that Slicer cropped a segmentation from, or else the segmentation's own."""
    found = _REFERENCE_GEOMETRY.search(header.get("Segmentation_ConversionParameters", ""))
    try:
        numbers = np.array(found[1].rstrip(";").split(";") if found else [], float)
        matrix, (first, last) = numbers[:16].reshape(4, 4), numbers[16:].reshape(3, 2).T
        matrix[:, 3] = matrix @ [*first, 1]
        whole = Grid(tuple(int(side) for side in (last - first + 1)[::-1]), matrix)
    except (InputError, OverflowError, ValueError):
        return grid
    starts = np.rint(grid.index_map_to(whole)[:3, 3]).astype(int)
    if (starts < 0).any() or (starts + grid.shape > whole.shape).any():
        return grid
    return whole if whole.crop(tuple(map(slice, starts, starts + grid.shape))).same_as(grid) else grid


def _segment(header: Mapping[str, str], number: int, layers: int) -> Segment:
    def field(key: str, default: object) -> str:
        return header.get(f"Segment{number}_{key}", str(default))

    # Before Slicer 4.11 each segment had a layer to itself, and these two fields did not exist.
    label, layer = int(field("LabelValue", 1)), int(field("Layer", number if layers > 1 else 0))
    if label < 1 or not 0 <= layer < layers:
        raise ValueError(f"label {label} in layer {layer}")
    red, green, blue = map(float, field("Color", "").split() or default_color(number + 1))
    tags = dict(tag.partition(":")[::2] for tag in field("Tags", "").split("|") if tag)
    return Segment(label, field("Name", field("ID", "")), (red, green, blue), layer, tags)


def _escaped(text: str) -> str:
    """A name cannot end its line, and so cannot add fields to the header."""
    return re.sub(r"[\x00-\x1f]", " ", text.replace("\\", "\\\\").replace("\n", "\\n"))
