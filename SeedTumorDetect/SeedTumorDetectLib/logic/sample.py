"""The head phantom, with what radiotherapy needs besides: a planning CT and its DICOM series."""

import tempfile

import slicer

from multispectral import radiotherapy
from multispectral.image.segmentation import Segmentation
from MultispectralSlicer.samples import Sample, addSegmentation, loadHeadPhantom
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.scene.volumes import addNode, writeVolume

from .defaults import setPlanning

_SOFT_TISSUE_WINDOW_AND_LEVEL = (120, 40)


def loadSample(store: Store, spacing: float = 1.5) -> Sample:
    """Load it, and choose it for every step."""
    sample = loadHeadPhantom(spacing)
    ct = addNode("vtkMRMLScalarVolumeNode", "Head phantom CT")
    writeVolume(sample.phantom.ct, ct)
    ct.GetDisplayNode().SetAutoWindowLevel(False)
    ct.GetDisplayNode().SetWindowLevel(*_SOFT_TISSUE_WINDOW_AND_LEVEL)
    falx = Segmentation.from_mask(sample.phantom.falx, "Falx", (0.8, 0.5, 0.9))
    # For trying a barrier of one's own. The targets use the anatomy that they find.
    addSegmentation(falx, "Head phantom barriers", Frame(ct)).SetDisplayVisibility(False)
    folder = tempfile.mkdtemp(prefix="HeadPhantomCT", dir=slicer.app.temporaryPath)
    radiotherapy.write_ct_series(sample.phantom.ct, folder)
    with store.batch():
        store.setChannels(sample.channels)
        setPlanning(store, ct)
        store.setValue("SeriesFolder", folder)
    contrast = next(node for node, role in sample.channels if role == "t1c")
    slicer.util.setSliceViewerLayers(background=contrast)
    slicer.vtkMRMLSliceNode.JumpAllSlices(
        slicer.mrmlScene, *sample.phantom.seed, slicer.vtkMRMLSliceNode.OffsetJumpSlice
    )
    return sample
