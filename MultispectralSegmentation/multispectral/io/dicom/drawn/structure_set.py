"""The closed contours of an RT Structure Set."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from ....base.errors import InputError
from ....image.grid import Grid
from ....image.segmentation import Segment, default_color
from ...stored import LPS_SIGNS
from ..attributes import text_of, value_of
from ..contours import fill
from .planes import distinct

_CONTOUR_DATA = Tag("ContourData")
_XOR = "CLOSEDPLANAR_XOR"
_CLOSED = ("CLOSED_PLANAR", _XOR)
_FLAT_MM = 0.25
# Pixels of this share of a structure's area over its perimeter cost it about 0.01 of Dice.
_PIXEL_SHARE = 0.08
_FINEST_MM, _COARSEST_MM, _MOST_VOXELS = 1 / 32, 1.0, 2**25


class Outline:
    """One structure's contours, in RAS."""

    def __init__(self, contours: Sequence[Dataset], name: str) -> None:
        polygons = [_points(contour) for contour in contours]
        points = np.concatenate(polygons)
        self.normal = _normal(polygons)
        along = [polygon @ self.normal for polygon in polygons]
        if max(map(np.ptp, along)) > 2 * _FLAT_MM:
            raise InputError(f"{name}: its contours do not lie in parallel planes.")
        self.heights, numbers = distinct(np.array([heights.mean() for heights in along]))
        self.polygons: list[list[np.ndarray]] = [[] for _ in self.heights]
        for number, polygon in zip(numbers, polygons, strict=True):
            self.polygons[number].append(polygon)
        axes = _axes(self.normal)
        ends = np.array([(points @ axes).min(axis=0), (points @ axes).max(axis=0)])
        self.corners = np.array(list(product(*ends.T))) @ axes.T
        self._xor = any(contour.ContourGeometricType == _XOR for contour in contours)

    @property
    def breadth(self) -> float:
        """Area over perimeter, in millimetres."""
        polygons = [polygon for plane in self.polygons for polygon in plane]
        edges = [np.roll(polygon, -1, axis=0) - polygon for polygon in polygons]
        area = sum(
            abs(np.cross(*pair).sum(axis=0) @ self.normal) / 2 for pair in zip(polygons, edges, strict=True)
        )
        return float(area / max(np.linalg.norm(np.concatenate(edges), axis=1).sum(), 1e-6))

    def suits(self, grid: Grid) -> bool:
        return True

    def plane(self, number: int, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        polygons = self.polygons[number]
        pixels = grid.to_index(np.concatenate(polygons))[:, 1:]
        return fill(np.split(pixels, np.cumsum([len(polygon) for polygon in polygons])[:-1]), self._xor)


class StructureSet:
    """Points, open lines and structures without contours are passed over."""

    def __init__(self, dataset: Dataset, path: Path) -> None:
        self._path = path
        drawn = {int(item.ReferencedROINumber): item for item in dataset.ROIContourSequence}
        listed = list(dataset.StructureSetROISequence)
        numbers = [int(roi.ROINumber) for roi in listed]
        if len(set(numbers)) < len(numbers) or len(drawn) < len(dataset.ROIContourSequence):
            raise InputError(f"{path}: two of its structures have the same number.")
        offset = max(1 - min(numbers, default=1), 0)
        self.segments: list[Segment] = []
        self.empty: list[str] = []
        self._contours: dict[int, list[Dataset]] = {}
        self._frames: dict[int, str] = {}
        for number, roi in zip(numbers, listed, strict=True):
            label, item = number + offset, drawn.get(number, Dataset())
            name = text_of(roi.get("ROIName")).strip() or f"ROI {number}"
            self._contours[label] = list(filter(_is_closed, item.get("ContourSequence") or ()))
            self._frames[label] = str(roi.get("ReferencedFrameOfReferenceUID") or "")
            if not self._contours[label]:
                self.empty.append(name)
                continue
            shares = np.clip(np.ravel(item.get("ROIDisplayColor") or []) / 255, 0, 1).tolist()
            self.segments.append(
                Segment(label, name, tuple(shares) if len(shares) == 3 else default_color(label))
            )
        self._dataset = dataset

    def frame_of(self, segments: Sequence[Segment]) -> str:
        frames = {self._frames[segment.label] for segment in segments} - {""}
        if len(frames) > 1:
            raise InputError(
                f"{self._path}: its structures lie in different frames of reference. Choose those of one."
            )
        return frames.pop() if frames else str(self._dataset.get("FrameOfReferenceUID") or "")

    def drawings(self, segments: Sequence[Segment]) -> list[Outline]:
        return [Outline(self._contours[item.label], f"{self._path}#{item.name}") for item in segments]

    def stated_slices(self, drawing: Outline) -> np.ndarray:
        return np.empty(0)

    def all_heights(self, normal: np.ndarray) -> np.ndarray:
        """Other structures tell where the slices of a small one lie."""
        contours = [contour for contours in self._contours.values() for contour in contours]
        heights = np.array([_points(contour, 9) for contour in contours]) @ normal
        return distinct(heights[np.ptp(heights, axis=1) <= 2 * _FLAT_MM, 0])[0]

    def own_grid(self, drawings: Sequence[Outline], height: float, step: float, room_mm: float) -> Grid:
        """Fine pixels around the contours, on planes of which one lies at `height`."""
        axes = _axes(drawings[0].normal)
        points = np.concatenate([drawing.corners for drawing in drawings]) @ axes
        extent = np.ptp(points, axis=0)
        sides = extent + 2 * room_mm
        affordable = math.sqrt(sides[1:].prod() * (sides[0] / step + 1) / _MOST_VOXELS)
        wanted = _PIXEL_SHARE * min(drawing.breadth for drawing in drawings)
        pixel = min(max(2 ** math.floor(math.log2(max(wanted, _FINEST_MM))), affordable), _COARSEST_MM)
        steps = np.array([step, pixel, pixel])
        extra = np.ceil(room_mm / steps) + 1
        start = points.min(axis=0) + pixel / 2
        start[0] = height - step * round((height - points[:, 0].min()) / step)
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([axes * steps, axes @ (start - extra * steps)])
        return Grid.from_index_matrix(tuple(np.rint(extent / steps) + 2 * extra + [1, 0, 0]), matrix)


def _is_closed(contour: Dataset) -> bool:
    return value_of(contour, "ContourGeometricType") in _CLOSED and _raw(contour).count(b"\\") >= 8


def _raw(contour: Dataset) -> bytes:
    """pydicom would make an object of every number, which takes twenty times as long."""
    element = contour.get_item(_CONTOUR_DATA)
    return (element.value if element else None) or b""


def _points(contour: Dataset, count: int | None = None) -> np.ndarray:
    numbers = np.array(_raw(contour).rstrip(b"\0 \\").split(b"\\", count or -1)[:count], float)
    if not np.abs(numbers).max() < 1e5:
        raise ValueError("ContourData")
    return numbers.reshape(-1, 3) * LPS_SIGNS


def _normal(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """The direction in which the contours are flattest, upward if it is nearest to that."""
    centred = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
    normal = np.linalg.eigh(centred.T @ centred + np.diag([2e-9, 1e-9, 0]))[1][:, 0]
    return normal * np.sign(normal[np.abs(normal).argmax()])


def _axes(normal: np.ndarray) -> np.ndarray:
    """Columns for k, j and i, which on an axial plane run as in an axial series."""
    left = np.array([0.0, -1, 0] if np.abs(normal).argmax() == 0 else [-1.0, 0, 0])
    across = left - normal * (left @ normal)
    across /= np.linalg.norm(across)
    return np.column_stack([normal, np.cross(normal, across), across])
