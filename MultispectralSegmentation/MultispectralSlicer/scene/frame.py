"""The coordinates in which a job runs, and the way between them and nodes under transforms."""

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from multispectral.base.errors import InputError
from multispectral.base.limits import check_voxels
from multispectral.image.grid import Grid
from multispectral.image.volume import Volume


class Frame:
    """World RAS, unless `reference`, the first volume, is warped: then its own unwarped coordinates.

    Either way the reference's voxels are never interpolated, and `grid` is where they lie. Results go back
    to the reference's place, even if its transform was changed or hardened after the frame was made.
    """

    def __init__(self, reference: "slicer.vtkMRMLScalarVolumeNode") -> None:
        self.reference = reference
        toWorld = _linearPart(_between(reference.GetParentTransformNode(), None))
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
        transform = _between(None, self.reference.GetParentTransformNode())
        local = np.array([(*transform.TransformPoint(point), 1) for point in np.reshape(points, (-1, 3))])
        return local.reshape(-1, 4) @ self._fromReference[:3].T

    def fromNode(self, volume: Volume, node: "slicer.vtkMRMLTransformableNode", interpolate: bool) -> Volume:
        """Voxels given in a node's own coordinates. Only warped ones are resampled, onto `grid`."""
        transform = _between(node.GetParentTransformNode(), self.reference.GetParentTransformNode())
        matrix = _linearPart(transform)
        if matrix is not None:
            return Volume(volume.array, _moved(volume.grid, self._fromReference @ matrix))
        return Volume(_warp(volume, transform, self._ownGrid, interpolate), self.grid)

    def toNode(self, labels: Volume, node: "slicer.vtkMRMLTransformableNode") -> Volume:
        """Voxels of this frame in a node's own coordinates; by nearest neighbour if that takes a warp."""
        self.check()
        toReference = nodeGrid(self.reference).ijk_to_ras @ np.linalg.inv(self.grid.ijk_to_ras)
        local = Volume(labels.array, _moved(labels.grid, toReference))
        transform = _between(self.reference.GetParentTransformNode(), node.GetParentTransformNode())
        matrix = _linearPart(transform)
        if matrix is not None:
            return Volume(local.array, _moved(local.grid, matrix))
        grid = _gridAround(local.grid, transform)
        return Volume(_warp(local, transform, grid, interpolate=False), grid)

    def adopt(self, node: "slicer.vtkMRMLTransformableNode") -> None:
        """Put a node under the reference's transform, so that the two move together."""
        node.SetAndObserveTransformNodeID(self.reference.GetTransformNodeID())


def nodeGrid(node: "slicer.vtkMRMLScalarVolumeNode") -> Grid:
    """A volume node's grid before its parent transform."""
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError(_("{name} has no voxels.").format(name=node.GetName()))
    check_voxels(image.GetDimensions(), node.GetName())
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return imageGrid(image, matrix)


def worldCorners(grid: Grid, node: "slicer.vtkMRMLTransformableNode") -> np.ndarray:
    """Where the eight corner voxels of a grid in a node's own coordinates lie in the world."""
    transform = _between(node.GetParentTransformNode(), None)
    return np.array([transform.TransformPoint(corner) for corner in grid.corners()])


def imageGrid(image: vtk.vtkImageData, ijkToRas: vtk.vtkMatrix4x4) -> Grid:
    """VTK images may start at any index; grids start at 0."""
    matrix = slicer.util.arrayFromVTKMatrix(ijkToRas)
    matrix[:, 3] = matrix @ [*image.GetExtent()[::2], 1]
    return Grid(image.GetDimensions()[::-1], matrix)


def imageArray(image: vtk.vtkImageData) -> np.ndarray:
    """A view of a VTK image's voxels, with a last axis for the components if it has several."""
    voxels = vtk_to_numpy(image.GetPointData().GetScalars())
    return voxels.reshape(image.GetDimensions()[::-1] + voxels.shape[1:])


def fillImage(image: vtk.vtkImageData, array: np.ndarray) -> None:
    """Give a VTK image its own copy of the voxels."""
    image.SetDimensions(array.shape[::-1])
    stored = array.view(np.uint8) if array.dtype == bool else array
    image.GetPointData().SetScalars(numpy_to_vtk(stored.ravel(), deep=True))


def _between(
    source: "slicer.vtkMRMLTransformNode | None", target: "slicer.vtkMRMLTransformNode | None"
) -> vtk.vtkGeneralTransform:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    return transform


def _linearPart(transform: vtk.vtkGeneralTransform) -> np.ndarray | None:
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return None
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())


def _moved(grid: Grid, matrix: np.ndarray) -> Grid:
    return Grid(grid.shape, matrix @ grid.ijk_to_ras)


def _gridAround(grid: Grid, transform: vtk.vtkAbstractTransform) -> Grid:
    """`grid`, shifted and resized by whole voxels to hold its own warped image."""
    lattice = np.stack(np.meshgrid(*(np.linspace(-1, side, 12) for side in grid.shape)), -1).reshape(-1, 3)
    warped = grid.to_index([transform.TransformPoint(point) for point in grid.to_ras(lattice)])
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
    return imageArray(reslice.GetOutput()).copy()
