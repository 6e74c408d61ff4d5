"""The coordinates in which a job runs, and the way between them and nodes under transforms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtk.util.numpy_support import get_vtk_array_type, numpy_to_vtk, vtk_to_numpy

from multispectral.base.errors import InputError
from multispectral.base.limits import check_voxels
from multispectral.image.grid import Grid
from multispectral.image.identity import Identity
from multispectral.image.slabs import map_slabs
from multispectral.image.volume import Volume

from .scans import fileBeside, identityOf

Placed: TypeAlias = "slicer.vtkMRMLTransformableNode | None"
"""A node, for its own coordinates, or None for the world's."""


class Frame:
    """World RAS, unless `reference`, the first volume, is warped: then its own unwarped coordinates.

    Either way the reference's voxels are never interpolated, and `grid` is where they lie. Results go back
    to the reference's place, even if its transform was changed or hardened after the frame was made.
    """

    def __init__(self, reference: "slicer.vtkMRMLScalarVolumeNode") -> None:
        self.reference = reference
        toWorld = _linearPart(_between(reference, None))
        self._fromReference = np.eye(4) if toWorld is None else toWorld
        self._ownGrid = nodeGrid(reference)
        self.grid = _moved(self._ownGrid, self._fromReference)
        self._image, self._imageTime = reference.GetImageData(), reference.GetImageData().GetMTime()

    @property
    def usable(self) -> bool:
        """False once the reference has been resampled, as by hardening a warp."""
        if self.reference.GetImageData() is not self._image:
            return False
        return self._image.GetMTime() == self._imageTime or nodeGrid(self.reference).same_as(self._ownGrid)

    def check(self) -> None:
        if not self.usable:
            problem = _("{name} has been resampled since this result was made. Run again.")
            raise InputError(problem.format(name=self.reference.GetName()))

    def fromWorld(self, points: ArrayLike) -> np.ndarray:
        """World RAS points `(n, 3)`, such as those of markups, in this frame."""
        return self.pointsFrom(points, None)

    def pointsFrom(self, points: ArrayLike, node: Placed) -> np.ndarray:
        """Points `(n, 3)` in a node's own coordinates, in this frame."""
        local = movedPoints(points, node, self.reference)
        return local @ self._fromReference[:3, :3].T + self._fromReference[:3, 3]

    def pointsTo(self, points: ArrayLike, node: Placed) -> np.ndarray:
        toReference = np.linalg.inv(self._fromReference)
        return movedPoints(
            np.asarray(points) @ toReference[:3, :3].T + toReference[:3, 3], self.reference, node
        )

    def fromNode(self, volume: Volume, node: "slicer.vtkMRMLTransformableNode", interpolate: bool) -> Volume:
        """Voxels given in a node's own coordinates. Only warped ones are resampled, onto `grid`."""
        transform = _between(node, self.reference)
        matrix = _linearPart(transform)
        if matrix is not None:
            return Volume(volume.array, _moved(volume.grid, self._fromReference @ matrix))
        return Volume(_warp(volume, transform, self._ownGrid, interpolate), self.grid)

    def toNode(self, labels: Volume, node: "slicer.vtkMRMLTransformableNode") -> Volume:
        """Voxels of this frame in a node's own coordinates; by nearest neighbour if that takes a warp."""
        self.check()
        toReference = nodeGrid(self.reference).ijk_to_ras @ np.linalg.inv(self.grid.ijk_to_ras)
        local = Volume(labels.array, _moved(labels.grid, toReference))
        return movedVolume(local, self.reference, node, interpolate=False)

    def adopt(self, node: "slicer.vtkMRMLTransformableNode") -> None:
        """Put a node under the reference's transform, so that the two move together, and in its study."""
        node.SetAndObserveTransformNodeID(self.reference.GetTransformNodeID())
        fileBeside(node, self.reference)


def movedPoints(points: ArrayLike, source: Placed, target: Placed) -> np.ndarray:
    """Points `(n, 3)` from one node's own coordinates to another's."""
    return _transformed(points, _between(source, target))


def movedVolume(volume: Volume, source: Placed, target: Placed, interpolate: bool) -> Volume:
    """All of the voxels, from one node's own coordinates to another's. Only a warp resamples them."""
    transform = _between(source, target)
    matrix = _linearPart(transform)
    if matrix is not None:
        return Volume(volume.array, _moved(volume.grid, matrix))
    grid = _gridAround(volume.grid, transform)
    return Volume(_warp(volume, transform, grid, interpolate), grid)


def placement(source: Placed, target: Placed) -> np.ndarray | None:
    """The matrix from one node's own coordinates to another's, or None if a warp lies between them."""
    return _linearPart(_between(source, target))


def parentOf(node: Placed) -> "slicer.vtkMRMLTransformNode | None":
    """The transform above a node. A warp of less than a voxel counts as none.

    The DICOM module adds such a warp wherever the slices' positions were rounded.
    """
    parent = node and node.GetParentTransformNode()
    return parentOf(parent) if parent and _isNegligible(parent) else parent


def placedIdentity(node: "slicer.vtkMRMLTransformableNode") -> Identity:
    """A node under a transform has left its frame of reference."""
    return replace(identityOf(node), frame="") if parentOf(node) else identityOf(node)


def nodeGrid(node: "slicer.vtkMRMLScalarVolumeNode") -> Grid:
    """A volume node's grid before its parent transform."""
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError(_("{name} has no voxels.").format(name=node.GetName()))
    check_voxels(image.GetDimensions(), node.GetName())
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return imageGrid(image, matrix)


def imageGrid(image: vtk.vtkImageData, ijkToRas: vtk.vtkMatrix4x4) -> Grid:
    """VTK images may start at any index; grids start at 0."""
    matrix = slicer.util.arrayFromVTKMatrix(ijkToRas)
    matrix[:, 3] = matrix @ [*image.GetExtent()[::2], 1]
    return Grid(image.GetDimensions()[::-1], matrix)


def imageArray(image: vtk.vtkImageData) -> np.ndarray:
    """A view of a VTK image's voxels, with a last axis for the components if it has several."""
    voxels = vtk_to_numpy(image.GetPointData().GetScalars())
    return voxels.reshape(image.GetDimensions()[::-1] + voxels.shape[1:])


def fillImage(image: vtk.vtkImageData, array: np.ndarray, start: ArrayLike = (0, 0, 0)) -> None:
    """Give a VTK image its own copy of the voxels, from the index `(k, j, i)` `start` on."""
    image.SetExtent([int(end) for ends in np.c_[start, np.add(start, array.shape) - 1][::-1] for end in ends])
    # This names them "ImageScalars", without which Slicer's DICOM export takes a segment for empty.
    image.AllocateScalars(get_vtk_array_type(np.uint8 if array.dtype == bool else array.dtype), 1)
    voxels = imageArray(image)
    map_slabs(lambda planes: voxels.__setitem__(planes, array[planes]), array.shape)


def _between(source: Placed, target: Placed) -> vtk.vtkGeneralTransform:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parentOf(source), parentOf(target), transform)
    return transform


def _transformed(points: ArrayLike, transform: vtk.vtkAbstractTransform) -> np.ndarray:
    given, moved = vtk.vtkPoints(), vtk.vtkPoints()
    given.SetData(numpy_to_vtk(np.array(points, float).reshape(-1, 3), deep=True))
    moved.SetDataTypeToDouble()
    transform.TransformPoints(given, moved)
    return vtk_to_numpy(moved.GetData()).reshape(-1, 3).copy()


def _isNegligible(transform: "slicer.vtkMRMLTransformNode") -> bool:
    """Whether it is a warp that moves none of the volumes under it by as much as a voxel's shortest side."""
    if transform.IsLinear():
        return False
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    grids = [
        nodeGrid(node)
        for node in volumes
        if node.GetParentTransformNode() is transform and node.GetImageData()
    ]
    for grid in grids:
        # Every slice, as that is where the DICOM module's warps vary.
        points = grid.to_ras(
            _lattice([range(grid.shape[0]), *(np.linspace(0, n - 1, 7) for n in grid.shape[1:])])
        )
        shifts = _transformed(points, transform.GetTransformToParent()) - points
        if np.linalg.norm(shifts, axis=1).max() >= grid.spacing.min():
            return False
    return bool(grids)


def _lattice(axes: Sequence[ArrayLike]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)


def _linearPart(transform: vtk.vtkGeneralTransform) -> np.ndarray | None:
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return None
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())


def _moved(grid: Grid, matrix: np.ndarray) -> Grid:
    return Grid(grid.shape, matrix @ grid.ijk_to_ras)


def _gridAround(grid: Grid, transform: vtk.vtkAbstractTransform) -> Grid:
    """`grid`, shifted and resized by whole voxels to hold its own warped image."""
    lattice = _lattice([np.linspace(-1, side, 12) for side in grid.shape])
    warped = grid.to_index(_transformed(grid.to_ras(lattice), transform))
    start = np.floor(warped.min(axis=0))
    return grid.subgrid(start, 1, np.ceil(warped.max(axis=0)) - start + 1)


def _warp(volume: Volume, transform: vtk.vtkAbstractTransform, grid: Grid, interpolate: bool) -> np.ndarray:
    """Where the volume does not reach, intensities are NaN rather than dark, and labels are 0."""
    toSource = vtk.vtkGeneralTransform()
    toSource.PostMultiply()
    toSource.Concatenate(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    toSource.Concatenate(transform.GetInverse())
    toSource.Concatenate(slicer.util.vtkMatrixFromArray(np.linalg.inv(volume.grid.ijk_to_ras)))
    source = vtk.vtkImageData()
    fillImage(source, volume.array.astype(np.float32, copy=False) if interpolate else volume.array)
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(source)
    reslice.SetResliceTransform(toSource)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([end for side in grid.shape[::-1] for end in (0, side - 1)])
    reslice.SetInterpolationMode(vtk.VTK_RESLICE_LINEAR if interpolate else vtk.VTK_RESLICE_NEAREST)
    reslice.SetBackgroundLevel(np.nan if interpolate else 0)
    reslice.Update()
    return imageArray(reslice.GetOutput()).astype(np.float32 if interpolate else volume.array.dtype)
