"""A result that is hidden for the preview. A saved scene has no preview, so it must open with the result."""

import slicer

_HIDDEN = "Multispectral.HiddenForPreview"


def giveWay(node: "slicer.vtkMRMLSegmentationNode") -> None:
    if node.GetDisplayVisibility():
        node.SetAttribute(_HIDDEN, "true")
        node.SetDisplayVisibility(False)


def comeBack() -> None:
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if node.GetAttribute(_HIDDEN):
            node.RemoveAttribute(_HIDDEN)
            node.SetDisplayVisibility(True)


def comeBackInOpenedScenes() -> None:
    """From the application's start, as the panel may never be opened. Saving sends no event to go by."""
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, lambda *event: comeBack())
    comeBack()
