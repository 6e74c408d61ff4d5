"""The core's measurements of a segmentation's lesions, as table nodes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import slicer

import multispectral
from multispectral.base.progress import Progress
from multispectral.image.segmentation import Segmentation
from multispectral.image.uptake import Uptake
from multispectral.image.volume import Volume
from multispectral.settings.measure import MeasureSettings
from MultispectralSlicer.scene.frame import Frame, placement
from MultispectralSlicer.scene.scans import databaseFiles, scanOf
from MultispectralSlicer.scene.segments import readSegmentation, segmentIds
from MultispectralSlicer.scene.store import Channel, Store
from MultispectralSlicer.scene.tables import writeTable
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import addNode, readVolume

if TYPE_CHECKING:
    from multispectral.measures.measurement import Measurement


def measureTask(
    store: Store,
    node: "slicer.vtkMRMLSegmentationNode",
    channels: Sequence[Channel],
    settings: MeasureSettings,
    baseline: "slicer.vtkMRMLSegmentationNode | None" = None,
) -> "Task[Measurement]":
    """The baseline lies where the scene shows it, so align its volume first."""
    frame = Frame(channels[0].node)
    labels, earlier = _onOwnGrid(node, frame), baseline and _onOwnGrid(baseline, frame)
    images = [
        replace(readVolume(volume, frame, role), uptake=_statedUptake(volume)) for volume, role in channels
    ]
    files = [databaseFiles(volume) if role == "pet" else [] for volume, role in channels]

    def compute(progress: Progress) -> "Measurement":
        scaled = [_withUptake(image, own) for image, own in zip(images, files, strict=True)]
        return multispectral.measure(labels, scaled, settings, baseline=earlier, progress=progress)

    def finish(measurement: "Measurement") -> "Measurement":
        with store.batch():
            for table in measurement.tables:
                key = f"Measured.{table.title}"
                store.setNode(key, store.node(key) or addNode("vtkMRMLTableNode", table.title))
                writeTable(table, store.node(key))
            store.setValue("Measured", [table.title for table in measurement.tables])
        return measurement

    return Task(compute, finish, [node, baseline, *(channel.node for channel in channels)]).watching()


def _onOwnGrid(node: "slicer.vtkMRMLSegmentationNode", frame: Frame) -> Segmentation:
    """Another scan's grid would cut off lesions, and change their size."""
    scan = scanOf(node)
    linear = scan.IsA("vtkMRMLScalarVolumeNode") and all(
        placement(v, None) is not None for v in (scan, frame.reference)
    )
    labels = {id: label for label, id in enumerate(segmentIds(node), 1)}
    return readSegmentation(node, Frame(scan) if linear else frame, labels)


def _statedUptake(node: "slicer.vtkMRMLScalarVolumeNode") -> Uptake | None:
    """Slicer's PET extension converts the voxels as it loads them."""
    units = node.GetVoxelValueUnits()
    return Uptake(1.0) if units and "SUVbw" in (units.GetCodeValue() or "") else None


def _withUptake(image: Volume, files: Sequence[str]) -> Volume:
    if image.uptake or not files:
        return image
    import pydicom

    from multispectral.io.dicom.pet import uptake_of

    return replace(
        image, uptake=uptake_of([pydicom.dcmread(file, stop_before_pixels=True) for file in files])
    )
