"""Volume nodes as the core's volumes, and back."""

from dataclasses import replace

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.image.volume import Volume

from .frame import Frame, fillImage, imageArray, movedVolume, nodeGrid, placedIdentity
from .scans import MADE_FROM


def readVolume(
    node: "slicer.vtkMRMLScalarVolumeNode", frame: Frame | None, role: str | None = None, copy: bool = False
) -> Volume:
    """Without a frame, all of it lies in world coordinates, however far from any other volume.

    Without `copy` it shares the node's voxels, and keeps them alive if the node gets others. Only a script
    changes voxels in place, and `Task.watching` then stops the job. What outlives a job needs a copy.
    """
    grid = nodeGrid(node)
    voxels = imageArray(node.GetImageData())
    if voxels.ndim > 3:
        colors = voxels[..., : 1 if voxels.shape[3] == 2 else 3]  # without the alpha of a picture
        if voxels.shape[3] > 4 or (colors != colors[..., :1]).any():
            problem = _("{name} has several values in each voxel. Split it with Vector to Scalar Volume.")
            raise InputError(problem.format(name=node.GetName()))
        voxels = voxels[..., 0]
    voxels = voxels.copy() if copy else np.ascontiguousarray(voxels)
    voxels.flags.writeable = False
    own, smooth = Volume(voxels, grid), not node.IsA("vtkMRMLLabelMapVolumeNode")
    placed = frame.fromNode(own, node, smooth) if frame else movedVolume(own, node, None, smooth)
    return replace(
        placed, name=node.GetName(), role=role, source=node.GetName(), identity=placedIdentity(node)
    )


def imageOf(volume: Volume) -> vtk.vtkImageData:
    """A copy of the voxels. It is no part of the scene, so a job's thread may make it."""
    image = vtk.vtkImageData()
    # Slicer cannot draw 64-bit integers.
    fillImage(image, volume.array.astype(np.int32) if volume.array.dtype == np.int64 else volume.array)
    return image


def writeVolume(
    volume: Volume,
    node: "slicer.vtkMRMLScalarVolumeNode",
    frame: Frame | None = None,
    image: vtk.vtkImageData | None = None,
) -> None:
    """Replace a node's voxels and geometry. Without a frame, the volume is in the node's own coordinates.

    The node takes over `image`, which is `imageOf` the volume.
    """
    if frame is not None:
        frame.adopt(node)
        node.SetNodeReferenceID(MADE_FROM, frame.reference.GetID())
        volume = frame.toNode(volume, node)
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.grid.ijk_to_ras))
        node.SetAndObserveImageData(image or imageOf(volume))
    node.CreateDefaultDisplayNodes()


def addNode(className: str, name: str) -> "slicer.vtkMRMLNode":
    """A new node. Its name gets a number only if the scene already has it."""
    scene = slicer.mrmlScene
    return scene.AddNewNodeByClass(
        className, scene.GenerateUniqueName(name) if scene.GetFirstNodeByName(name) else name
    )
