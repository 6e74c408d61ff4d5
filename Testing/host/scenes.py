"""Small things that tests put into the scene, made with Slicer's own functions."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk


def add_volume(volume, name=None):
    return slicer.util.addVolumeFromArray(volume.array, volume.grid.ijk_to_ras, name or volume.name)


def add_linear_transform(shift=(0, 0, 0), degrees=0):
    motion = vtk.vtkTransform()
    motion.Translate(shift)
    motion.RotateWXYZ(degrees, 1, 2, 3)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(motion.GetMatrix())
    return node


def add_grid_transform(shift):
    """A warp by its type, but one that moves every point by `shift`."""
    return add_warp(lambda points: np.broadcast_to(shift, points.shape))


def bend(mm):
    """A displacement that no matrix gives: sideways, by up to `mm`, in a wave from front to back."""
    return lambda points: np.sin(points[..., 1:2] * np.pi / 80) * [mm, 0, 0]


def add_warp(displacement):
    """A grid transform that adds `displacement(points)` to RAS points, exactly at multiples of 20 mm."""
    steps = np.arange(-400.0, 401, 20)
    points = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], -1).reshape(-1, 3)
    field = vtk.vtkImageData()
    field.SetDimensions([len(steps)] * 3)
    field.SetOrigin([steps[0]] * 3)
    field.SetSpacing(20, 20, 20)
    field.GetPointData().SetScalars(numpy_to_vtk(np.array(displacement(points), float), True))
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(warp)
    return node


def tilt_gantry(volume, mm):
    """Shear a volume by the DICOM module's kind of warp, which has the four corners of each slice."""
    columns, rows, slices = volume.GetImageData().GetDimensions()
    field, directions = vtk.vtkImageData(), vtk.vtkMatrix4x4()
    field.SetDimensions(2, 2, slices)
    field.SetOrigin(volume.GetOrigin())
    field.SetSpacing(np.multiply(volume.GetSpacing(), (columns, rows, 1)))
    shifts = np.outer(np.linspace(-mm, mm, slices).repeat(4), (0, 1, 0))
    field.GetPointData().SetScalars(numpy_to_vtk(shifts, True))
    volume.GetIJKToRASDirectionMatrix(directions)
    warp = slicer.vtkOrientedGridTransform()
    warp.SetGridDirectionMatrix(directions)
    warp.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(warp)
    volume.SetAndObserveTransformNodeID(node.GetID())


def file_under_patient(nodes, patient, study="1", frame=""):
    """Put nodes into the subject hierarchy as the DICOM module does."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    for node in nodes:
        series = hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)
        hierarchy.SetItemUID(series, "DICOM", node.GetID())
        hierarchy.SetItemAttribute(series, "DICOM.FrameOfReferenceUID", frame)
        slicer.vtkSlicerSubjectHierarchyModuleLogic.InsertDicomSeriesInHierarchy(
            hierarchy, patient, f"{patient}.{study}", node.GetID()
        )
        item = hierarchy.GetItemByUID("DICOM", patient)
        hierarchy.SetItemAttribute(item, "DICOM.PatientID", patient)
        hierarchy.SetItemAttribute(item, "DICOM.PatientName", "No name")


def put_in_database(node, files):
    """Make a volume one that the DICOM module loaded from these files."""
    import pydicom

    headers = {pydicom.dcmread(file, stop_before_pixels=True).SOPInstanceUID: str(file) for file in files}
    node.SetAttribute("DICOM.instanceUIDs", " ".join(headers))
    slicer.dicomDatabase.files.update(headers)


def labels_of(node, reference, ids=None):
    """Slicer's own reading of segments on a volume's grid: the nth ID has the value n."""
    names = vtk.vtkStringArray()
    for id in node.GetSegmentation().GetSegmentIDs() if ids is None else ids:
        names.InsertNextValue(id)
    merged = slicer.vtkOrientedImageData()
    slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
        node, reference, names, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY, merged
    )
    return np.array(merged.GetPointData().GetScalars()).reshape(merged.GetDimensions()[::-1])


def ball(grid, centre, radius):
    points = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(points - centre, axis=-1) < radius


def paint(node, segment_id, mask, reference):
    """Add voxels on a volume's grid to a segment, by the call that Segment Editor's brush ends in."""
    stroke = slicer.vtkOrientedImageData()
    stroke.SetDimensions(mask.shape[::-1])
    stroke.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), True))
    matrix = vtk.vtkMatrix4x4()
    reference.GetIJKToRASMatrix(matrix)
    stroke.SetImageToWorldMatrix(matrix)
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    assert logic.SetBinaryLabelmapToSegment(stroke, node, segment_id, logic.MODE_MERGE_MASK)


def scene_state():
    """Every data node, with the time of its last change: equal before and after means untouched."""
    nodes = slicer.util.getNodesByClass("vtkMRMLStorableNode")
    return {node.GetID(): node.GetMTime() for node in nodes if not node.GetSingletonTag()}


def segment_names(node):
    segments = node.GetSegmentation()
    return [segments.GetSegment(id).GetName() for id in segments.GetSegmentIDs()]
