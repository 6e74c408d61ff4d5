"""The generated phantoms as sample data. Nothing is downloaded."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import slicer

from multispectral.image.segmentation import Segmentation

from .scene.frame import Frame
from .scene.segments import writeSegments
from .scene.store import Channel
from .scene.volumes import addNode, writeVolume

if TYPE_CHECKING:
    from multispectral.phantom import Phantom

_ICONS = Path(__file__).parent.parent / "Resources" / "Icons"


class Sample(NamedTuple):
    """The nodes of a phantom. `truth` and `brain`, whose one segment is "Brain", start hidden."""

    channels: list[Channel]
    truth: "slicer.vtkMRMLSegmentationNode"
    brain: "slicer.vtkMRMLSegmentationNode"
    phantom: "Phantom"


def loadHeadPhantom(spacing: float = 1.5) -> Sample:
    """T1, T1c, T2 and FLAIR of a head with a glioma and a cyst."""
    from multispectral.phantom import make_phantom

    return loadPhantom(make_phantom(spacing), "Head phantom")


def loadStrokePhantom(spacing: float = 2.0) -> Sample:
    """ADC and MTT of a brain with an infarct and a penumbra."""
    from multispectral.phantom import make_stroke_phantom

    return loadPhantom(make_stroke_phantom(spacing), "Stroke phantom")


def loadPhantom(phantom: "Phantom", name: str) -> Sample:
    channels = []
    for image in phantom.images:
        node = addNode("vtkMRMLScalarVolumeNode", f"{name} {image.name}")
        writeVolume(image, node)
        channels.append(Channel(node, image.role))
    frame = Frame(channels[0].node)
    truth = addSegmentation(phantom.truth, f"{name} truth", frame)
    brain = addSegmentation(Segmentation.from_mask(phantom.brain, "Brain"), f"{name} mask", frame)
    for node in (truth, brain):
        node.SetDisplayVisibility(False)
    slicer.util.setSliceViewerLayers(background=channels[0].node, fit=True)
    return Sample(channels, truth, brain, phantom)


def addExampleStrokes(sample: Sample) -> "slicer.vtkMRMLSegmentationNode":
    """Hidden training strokes of the tissues inside the phantom's brain."""
    from multispectral.phantom import example_strokes

    strokes = example_strokes(sample.phantom)
    painted = strokes.layers[0] * (sample.phantom.brain.array > 0)
    inside = replace(strokes, layers=[painted], segments=[s for s in strokes.segments if s.label in painted])
    node = addSegmentation(
        inside, sample.truth.GetName().replace("truth", "strokes"), Frame(sample.channels[0].node)
    )
    node.SetDisplayVisibility(False)
    return node


def addSegmentation(segmentation: Segmentation, name: str, frame: Frame) -> "slicer.vtkMRMLSegmentationNode":
    """A new node whose segment IDs are the segments' names."""
    node = addNode("vtkMRMLSegmentationNode", name)
    writeSegments(segmentation, node, [segment.name for segment in segmentation.segments], frame)
    return node


def registerSampleData() -> None:
    """Call once the application has started: before that, the Sample Data module may not be loaded."""
    import SampleData

    for name, load in (("HeadPhantom", loadHeadPhantom), ("StrokePhantom", loadStrokePhantom)):
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="Multispectral Segmentation",
            sampleName=name,
            uris="",  # required, even of a sample that makes itself
            fileNames=name,
            nodeNames=name,
            customDownloader=lambda source, load=load: load(),
            thumbnailFileName=str(_ICONS / f"Multispectral{name}.png"),
        )
