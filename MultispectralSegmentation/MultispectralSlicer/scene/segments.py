"""Segmentation nodes as the core's masks and segmentations, and back."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.image.grid import Grid, enclosing, first_corner
from multispectral.image.placement import filled_part
from multispectral.image.resampling import resample_labels
from multispectral.image.segmentation import Segment, Segmentation
from multispectral.image.sparse import SparseLayers, drawn
from multispectral.image.volume import Volume

from .changes import transformsAbove
from .frame import (
    Frame,
    fillImage,
    imageArray,
    imageGrid,
    movedPoints,
    nodeGrid,
    parentOf,
    placedIdentity,
    placement,
)
from .scans import drawnOn
from .store import SegmentChoice

LABELMAP = "Binary labelmap"
_SURFACE = "Closed surface"
_GEOMETRY = "Reference image geometry"
_SAME_PLACE_MM = 0.5


def segmentIds(node: "slicer.vtkMRMLSegmentationNode") -> list[str]:
    return list(node.GetSegmentation().GetSegmentIDs())


def readSegment(node: "slicer.vtkMRMLSegmentationNode", segmentId: str, frame: Frame) -> Volume:
    """A boolean mask on the box around the segment, or on one voxel if it is empty."""
    segment = _labelmaps(node, frame).GetSegment(segmentId)
    if segment is None:
        raise InputError(_("{name} has no segment {id}.").format(name=node.GetName(), id=segmentId))
    mask = _placed(_cropped(segment), node, frame)
    source = f"{node.GetName()}, {segment.GetName()}"
    return Volume(
        mask.array.view(bool), mask.grid, segment.GetName(), source=source, identity=placedIdentity(node)
    )


def readSegmentation(
    node: "slicer.vtkMRMLSegmentationNode", frame: Frame, labels: Mapping[str, int] | None = None
) -> Segmentation:
    """Segments on `frame.grid`: all, with their own label values, or those that `labels` gives a value."""
    source = _labelmaps(node, frame)
    if labels is None:
        labels = {id: source.GetSegment(id).GetLabelValue() for id in segmentIds(node)}
    layerNumbers = sorted({source.GetLayerIndex(id, LABELMAP) for id in labels})
    layers, segments = [], {}
    for position, number in enumerate(layerNumbers):
        renumbered = {}
        for id in labels.keys() & source.GetSegmentIDsForLayer(number, LABELMAP):
            segment = source.GetSegment(id)
            renumbered[segment.GetLabelValue()] = labels[id]
            segments[id] = Segment(labels[id], segment.GetName(), segment.GetColor(), position)
        stored = _placed(_filled(source.GetLayerDataObject(number, LABELMAP)), node, frame)
        values = _relabelled(stored.array, renumbered, np.min_scalar_type(max(labels.values())))
        layers.append(resample_labels(Volume(values, stored.grid), frame.grid))
    layers = layers or [np.zeros(frame.grid.shape, np.uint8)]
    return Segmentation(
        layers, frame.grid, [segments[id] for id in labels], node.GetName(), placedIdentity(node)
    )


def writeSegments(
    segmentation: Segmentation,
    node: "slicer.vtkMRMLSegmentationNode",
    ids: Sequence[str],
    frame: Frame,
    obsolete: Sequence[str] = (),
) -> None:
    """Add the segments under `ids`, in place of those with the same IDs, and remove the `obsolete` ones.

    Others are never touched. A node without others takes the reference's geometry and parent transform.
    """
    target = node.GetSegmentation()
    hadSurfaces = target.ContainsRepresentation(_SURFACE)
    if set(segmentIds(node)) <= {*ids, *obsolete}:
        frame.adopt(node)
        node.SetReferenceImageGeometryParameterFromVolumeNode(frame.reference)
    elif target.GetSourceRepresentationName() != LABELMAP:
        problem = _("{name} holds surfaces or contours. Choose another segmentation for the result.")
        raise InputError(problem.format(name=node.GetName()))
    lattice = nodeGrid(frame.reference)
    images = [labelmapOf(frame.toNode(layer, node), lattice) for layer in _croppedLayers(segmentation)]
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        order = [id for id in segmentIds(node) if id not in obsolete]
        removeSegments(node, [*ids, *obsolete])
        target.SetSourceRepresentationName(LABELMAP)
        for id, segment in zip(ids, segmentation.segments, strict=True):
            following = order[order.index(id) :] if id in order else []
            before = next((other for other in following if target.GetSegment(other)), "")
            target.AddSegment(_newSegment(segment, images[segment.layer]), id, before)
        if hadSurfaces:
            node.CreateClosedSurfaceRepresentation()


def removeSegments(node: "slicer.vtkMRMLSegmentationNode", ids: Sequence[str]) -> None:
    target = node.GetSegmentation()
    doomed = [id for id in segmentIds(node) if id in ids]
    # Slicer erases each segment from its shared layer, which is slow, and needless if the layer goes too.
    wholeLayers = [
        id
        for id in doomed
        if target.GetSegment(id).GetRepresentation(LABELMAP)
        and set(target.GetSegmentIDsForLayer(target.GetLayerIndex(id, LABELMAP), LABELMAP)) <= set(doomed)
    ]
    for id in wholeLayers:
        target.GetSegment(id).AddRepresentation(LABELMAP, slicer.vtkOrientedImageData())
    for id in doomed:
        target.RemoveSegment(id)


def croppedMask(node: "slicer.vtkMRMLSegmentationNode", segmentId: str) -> Volume | None:
    """The box around a segment's voxels, in the node's own coordinates. None if it has none."""
    return _cropped(node.GetSegmentation().GetSegment(segmentId))


def labelmapOf(labels: Volume, lattice: Grid) -> "slicer.vtkOrientedImageData":
    """A box of `lattice` keeps its matrix and indices, so that Slicer need not resample it to edit it."""
    start = np.rint(lattice.to_index(labels.grid.to_ras((0, 0, 0))))
    if not labels.grid.same_as(lattice.subgrid(start, 1, labels.grid.shape)):
        lattice, start = labels.grid, np.zeros(3)
    image = slicer.vtkOrientedImageData()
    fillImage(image, labels.array.astype(np.min_scalar_type(int(labels.array.max())), copy=False), start)
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(lattice.ijk_to_ras))
    return image


def tagAsComputed(segment: "slicer.vtkSegment") -> None:
    """Slicer's DICOM export would otherwise say that it was drawn by hand."""
    segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC")
    segment.SetTag("DICOM.SegmentAlgorithmName", "MultispectralSegmentation")


def ownGrid(node: "slicer.vtkMRMLSegmentationNode") -> Grid | None:
    """The grid on which a segmentation is edited, in its own coordinates."""
    image = _geometryImage(node.GetSegmentation())
    return None if image is None or image.IsEmpty() else labelmapGrid(image)


def liesOn(node: "slicer.vtkMRMLSegmentationNode", volume: "slicer.vtkMRMLScalarVolumeNode") -> bool:
    """Whether a segmentation has a volume's grid, in the same place."""
    distance = _gridDistance(node, volume)
    return distance is not None and distance <= _SAME_PLACE_MM


def leftBehind(node: "slicer.vtkMRMLSegmentationNode") -> bool:
    """Whether a segmentation or the volume that it was drawn on has been moved without the other."""
    volume = drawnOn(node)
    if volume is None or not volume.IsA("vtkMRMLScalarVolumeNode"):
        return False
    distance = None if placement(node, volume) is None else _gridDistance(node, volume)
    if distance is None:  # of a finer or warped grid, only a transform of its own tells
        return parentOf(node) not in (None, *transformsAbove(volume))
    return distance > _SAME_PLACE_MM


def _gridDistance(
    node: "slicer.vtkMRMLSegmentationNode", volume: "slicer.vtkMRMLNode | None"
) -> float | None:
    """In mm, at the worst corner. None unless both have grids of one shape."""
    if volume is None or not volume.IsA("vtkMRMLScalarVolumeNode") or volume.GetImageData() is None:
        return None
    image = _geometryImage(node.GetSegmentation())
    if image is None or image.GetDimensions() != volume.GetImageData().GetDimensions():
        return None
    own = movedPoints(labelmapGrid(image).corners(), node, None)
    theirs = movedPoints(nodeGrid(volume).corners(), volume, None)
    # Corners are matched by distance, as Slicer may have flipped an axis of either on loading.
    return float(np.linalg.norm(own[:, None] - theirs, axis=-1).min(axis=1).max())


def _geometryImage(segmentation: "slicer.vtkSegmentation") -> "slicer.vtkOrientedImageData | None":
    """Only its grid counts. Files that Slicer did not write may state no grid but that of their voxels."""
    if geometry := segmentation.GetConversionParameter(_GEOMETRY):
        image = slicer.vtkOrientedImageData()
        slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, image, False)
        return image
    ids = segmentation.GetSegmentIDs()
    return segmentation.GetSegment(ids[0]).GetRepresentation(LABELMAP) if ids else None


def _labelmaps(node: "slicer.vtkMRMLSegmentationNode", frame: Frame) -> "slicer.vtkSegmentation":
    """Surfaces and contours are converted in a copy, as inputs never change."""
    segmentation = node.GetSegmentation()
    if segmentation.ContainsRepresentation(LABELMAP) or not segmentIds(node):
        return segmentation
    copy = slicer.vtkSegmentation()
    copy.DeepCopy(segmentation)
    blank = frame.toNode(Volume(np.zeros(frame.grid.shape, np.uint8), frame.grid), node)
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(labelmapOf(blank, blank.grid))
    copy.SetConversionParameter(_GEOMETRY, geometry)
    if not copy.CreateRepresentation(LABELMAP):
        raise InputError(_("{name} cannot be converted to a labelmap.").format(name=node.GetName()))
    return copy


def _filled(image: "slicer.vtkOrientedImageData | None") -> Volume | None:
    """A view of the box that holds all of a layer's segments."""
    if image is None or image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return None
    return filled_part(Volume(imageArray(image), labelmapGrid(image)))


def _cropped(segment: "slicer.vtkSegment") -> Volume | None:
    layer = _filled(segment.GetRepresentation(LABELMAP))
    return layer and filled_part(Volume(layer.array == segment.GetLabelValue(), layer.grid))


def _placed(labels: Volume | None, node: "slicer.vtkMRMLSegmentationNode", frame: Frame) -> Volume:
    """From the node's coordinates into the frame. None becomes an empty voxel."""
    placed = labels and frame.fromNode(labels, node, interpolate=False)
    if placed and placed.grid is frame.grid:  # it was warped
        placed = filled_part(placed)
    return placed or _emptyVoxel(frame.grid)


def _emptyVoxel(grid: Grid) -> Volume:
    return Volume(np.zeros((1, 1, 1), np.uint8), grid.crop(np.s_[:1, :1, :1]))


def _relabelled(stored: np.ndarray, labels: Mapping[int, int], dtype: np.dtype) -> np.ndarray:
    """A copy, in which the values that `labels` lacks are 0."""
    if stored.min() >= 0 and all(labels.get(value) == value for value in range(1, int(stored.max()) + 1)):
        return stored.astype(dtype)
    values = np.zeros(stored.shape, dtype)
    for plane, target in zip(stored, values, strict=True):  # which stays in the processor's cache
        for old, new in labels.items():
            target += (plane == old) * dtype.type(new)
    return values


def _croppedLayers(segmentation: Segmentation) -> Iterator[Volume]:
    """Slicer copies, converts and keeps for Undo all that a labelmap spans, so it gets no empty space."""
    grid, layers = segmentation.grid, segmentation.layers
    for number in range(len(layers)):
        if isinstance(layers, SparseLayers) and (patches := layers.patches[number]):
            box = enclosing([patch.box for patch in patches.values()])
            near, moved = grid.crop(box), {n: one.shifted(-first_corner(box)) for n, one in patches.items()}
            layer = Volume(drawn(near.shape, moved), near)
        else:
            layer = Volume(layers[number], grid)
        yield filled_part(layer) or _emptyVoxel(grid)


def labelmapGrid(image: "slicer.vtkOrientedImageData") -> Grid:
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    return imageGrid(image, matrix)


def _newSegment(segment: Segment, image: "slicer.vtkOrientedImageData") -> "slicer.vtkSegment":
    made = slicer.vtkSegment()
    made.SetName(segment.name)
    made.SetColor(segment.color)
    made.SetLabelValue(segment.label)
    tagAsComputed(made)
    for key, value in segment.tags.items():
        made.SetTag(key, value)
    made.AddRepresentation(LABELMAP, image)
    return made


def sceneSegments() -> list[tuple[SegmentChoice, str]]:
    """Every segment that a user can choose, with its text: "Brain (Segmentation)"."""
    return [
        (SegmentChoice(node, id), f"{node.GetSegmentation().GetSegment(id).GetName()} ({node.GetName()})")
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        if node.GetSaveWithScene() and not node.GetHideFromEditors()
        for id in segmentIds(node)
    ]
