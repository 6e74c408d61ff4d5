"""The frames of a DICOM Segmentation: binary, fractional or a label map."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from ....base.errors import InputError
from ....base.limits import check_voxels
from ....image.grid import Grid, first_corner
from ....image.segmentation import Color, Segment, default_color
from ....image.sparse import Patch
from ...stored import LPS_SIGNS
from ..attributes import frame_count, frame_numbers, frame_value, is_per_frame, text_of
from ..pixels import decompressed
from ..spacing import POSITION_TOLERANCE_VOXELS
from ..stacks import SAME_ORIENTATION
from .planes import distinct, joined


class Frames:
    """One segment's frames. The rows of `steps` lead to the next row and column; positions are RAS."""

    def __init__(self, positions: np.ndarray, patches: Sequence[Patch], steps: np.ndarray) -> None:
        self._steps, self._patches = steps, patches
        self._starts = positions + np.array([first_corner(patch.box)[1:] for patch in patches]) @ steps
        self.normal = _normal(steps)
        self.heights, self._numbers = distinct(positions @ self.normal)
        sides = np.array([patch.inside.shape[1:] for patch in patches]) - 1
        self.corners = np.concatenate(
            [self._starts + (sides * end) @ steps for end in product((0, 1), repeat=2)]
        )

    def suits(self, grid: Grid) -> bool:
        indices = grid.to_index(self.corners)[:, 1:]
        steps = np.abs(self._steps_on(grid))
        same_pixels = any(np.allclose(order, np.eye(2), atol=1e-3) for order in (steps, steps[::-1]))
        return same_pixels and bool(np.abs(indices - np.rint(indices)).max() <= POSITION_TOLERANCE_VOXELS)

    def plane(self, number: int, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        steps, pieces = np.rint(self._steps_on(grid)).astype(int), []
        for frame in np.flatnonzero(self._numbers == number).tolist():
            inside = self._patches[frame].inside[0]
            start = np.rint(grid.to_index(self._starts[frame])[1:]).astype(int)
            corner = np.minimum(start, start + np.subtract(inside.shape, 1) @ steps)
            inside = inside[:: steps[0].sum(), :: steps[1].sum()]
            pieces.append((corner, inside if steps[0, 0] else inside.T))
        return joined(pieces)

    def _steps_on(self, grid: Grid) -> np.ndarray:
        return np.linalg.solve(grid.index_to_ras[:3, :3], self._steps.T).T[:, 1:]


class SegmentationFile:
    def __init__(self, dataset: Dataset, path: Path) -> None:
        self._dataset, self._path = dataset, path
        self._frames = range(frame_count(dataset))
        check_voxels((dataset.Columns, dataset.Rows), str(path))
        self._is_label_map = dataset.get("SegmentationType") == "LABELMAP"
        background = dataset.get("PixelPaddingValue", 0) if self._is_label_map else 0
        self.segments = [
            Segment(int(number), text_of(item.get("SegmentLabel")).strip() or f"Label {number}", _color(item))
            for item in dataset.SegmentSequence
            if (number := item.SegmentNumber) not in (0, background)
        ]
        if len({segment.label for segment in self.segments}) < len(self.segments):
            raise InputError(f"{path}: two of its segments have the same number.")
        self.empty: list[str] = []
        if not frame_value(dataset, 0, "ImagePositionPatient"):
            raise InputError(f"{path}: its frames have no positions in the patient.")
        self._positions = self._numbers("ImagePositionPatient", 3) * LPS_SIGNS
        axes, spacings = self._numbers("ImageOrientationPatient", 2, 3), self._numbers("PixelSpacing", 2)
        if max(np.ptp(axes, axis=0).max(), np.ptp(spacings, axis=0).max()) > SAME_ORIENTATION:
            raise InputError(f"{path}: its frames differ in orientation or spacing.")
        self._steps = axes[0, ::-1] * spacings[0, :, None] * LPS_SIGNS

    def frame_of(self, segments: Sequence[Segment]) -> str:
        return str(self._dataset.get("FrameOfReferenceUID") or "")

    def drawings(self, segments: Sequence[Segment]) -> list[Frames]:
        found: dict[int, dict[int, Patch]] = defaultdict(dict)
        for label, frame, inside in self._masks({segment.label for segment in segments}):
            if inside.any():
                found[label][frame] = Patch.at((0, 0, 0), inside[None])
        nothing = {0: Patch.at((0, 0, 0), np.zeros((1, 1, 1), bool))}
        frames = [found[segment.label] or nothing for segment in segments]
        return [Frames(self._positions[list(own)], list(own.values()), self._steps) for own in frames]

    def stated_slices(self, drawing: Frames) -> np.ndarray:
        """Many programs state a spacing that they copied without a check, or only a thickness."""
        heights = self.all_heights(drawing.normal)
        step = abs(float(frame_value(self._dataset, 0, "SpacingBetweenSlices") or 0))
        thickness = abs(float(frame_value(self._dataset, 0, "SliceThickness") or 0))
        if len(heights) < 3:
            step = step or thickness
        elif step and np.diff(heights).min() > 1.5 * step and not np.isclose(step, thickness):
            step = 0
        return heights[0] + np.array([0, step]) if step > 1e-3 else np.empty(0)

    def all_heights(self, normal: np.ndarray) -> np.ndarray:
        return distinct(self._positions @ normal)[0]

    def own_grid(self, drawings: Sequence[Frames], height: float, step: float, room_mm: float) -> Grid:
        """The frames' own pixels, on planes of which one lies at `height`."""
        normal = drawings[0].normal
        heights = self._positions @ normal
        first, last = self._positions[heights.argmin()], self._positions[heights.argmax()]
        extra = np.ceil(room_mm / step)
        start = height - step * (round((height - heights.min()) / step) + extra)
        shape = (round((heights.max() - start) / step) + 1 + extra, self._dataset.Rows, self._dataset.Columns)
        # The frames of a tilted gantry follow one another at a slant.
        slanting = [(last - first) / np.ptp(heights)] if np.ptp(heights) > step / 2 else []
        for direction in [*slanting, normal]:
            origin = first + direction * (start - heights.min())
            matrix = np.vstack([np.column_stack([direction * step, *self._steps, origin]), [0, 0, 0, 1]])
            grid = Grid.from_index_matrix(shape, matrix)
            if all(drawing.suits(grid) for drawing in drawings):
                return grid
        raise InputError(
            f"{self._path}: its frames are shifted against each other, and so are not one volume."
        )

    def _numbers(self, name: str, *shape: int) -> np.ndarray:
        frames = self._frames if is_per_frame(self._dataset, name) else range(1)
        numbers = [frame_numbers(self._dataset, frame, name, *shape) for frame in frames]
        return np.broadcast_to(numbers, (len(self._frames), *shape))

    def _masks(self, labels: set[int]) -> Iterator[tuple[int, int, np.ndarray]]:
        if self._is_label_map:
            for frame, pixels in enumerate(self._pixels(self._frames)):
                for label in labels.intersection(np.unique(pixels).tolist()):
                    yield label, frame, pixels == label
            return
        owners = [int(frame_value(self._dataset, frame, "ReferencedSegmentNumber")) for frame in self._frames]
        wanted = [frame for frame in self._frames if owners[frame] in labels]
        half = (self._dataset.get("MaximumFractionalValue") or 1) / 2
        for frame, pixels in zip(wanted, self._pixels(wanted), strict=False):
            yield owners[frame], frame, pixels > 0 if half < 1 else pixels >= half

    def _pixels(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        dataset = self._dataset
        if dataset.file_meta.TransferSyntaxUID.is_compressed:
            pixels = decompressed(dataset, self._path)
            yield from (pixels[frame] for frame in frames)
        elif dataset.BitsAllocated > 1:
            yield from iter_pixels(dataset, indices=frames, raw=True)
        else:  # pydicom 3.0 misplaces a frame that starts within a byte
            packed, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
            for frame in frames:
                start, skipped = divmod(frame * size, 8)
                bits = np.unpackbits(packed[start : start + size // 8 + 2], bitorder="little")
                yield bits[skipped : skipped + size].reshape(dataset.Rows, dataset.Columns)


def _normal(steps: np.ndarray) -> np.ndarray:
    normal = np.cross(steps[1], steps[0])
    return normal / np.linalg.norm(normal)


def _color(segment: Dataset) -> Color:
    from highdicom.color import CIELabColor

    if len(stored := np.ravel(segment.get("RecommendedDisplayCIELabValue") or []).tolist()) != 3:
        return default_color(segment.SegmentNumber)
    red, green, blue = CIELabColor.from_dicom_value(stored).to_rgb(clip=True)
    return red / 255, green / 255, blue / 255
