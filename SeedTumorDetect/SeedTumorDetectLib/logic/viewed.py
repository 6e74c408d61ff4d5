"""Filling the volume rows from the scan on view, so that a click outlines what the user sees."""

from typing import Any

import slicer

from MultispectralSlicer.scene.motion import needsAligning
from MultispectralSlicer.scene.scans import otherPatients, sameScan, scanOf
from MultispectralSlicer.scene.sequences import volumesOnView, withSequences
from MultispectralSlicer.scene.store import Channel, Store


class ViewedScan:
    """Rows that the user chose, or has outlined on, give way only to another scan."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._filled: list[Channel] = []
        self._viewed: Any = None

    def followViews(self) -> None:
        """Another scan of unknown patient may be a planning CT that is only being looked at."""
        shown = _images(volumesOnView())
        changed, self._viewed = shown != self._viewed, shown
        channels = self._store.channels()
        if not shown:
            return
        if self._untouched():
            self._fill(channels[0].node if self._isChosen(shown) else shown[0])
        elif (
            changed
            and not self._isChosen(shown)
            and (not channels or otherPatients(shown[0], channels[0].node))
        ):
            self._goTo(shown[0])

    def followMark(self, view: "slicer.vtkMRMLSliceNode") -> None:
        """A mark is meant for what its view shows. Work once begun goes on in an aligned planning image."""
        self.followViews()
        shown, chosen = _images(volumesOnView(view)), [channel.node for channel in self._store.channels()]
        planning, begun = (
            self._store.node("Planning"),
            self._store.segment("Draft") or self._store.node("Targets"),
        )
        if chosen and begun and planning in shown and not needsAligning(chosen[0], planning):
            chosen.append(planning)
        if shown and not any(node in chosen or (chosen and sameScan(node, chosen[0])) for node in shown):
            self._goTo(shown[0])

    def forget(self) -> None:
        self._filled, self._viewed = [], None

    def _isChosen(self, shown: list["slicer.vtkMRMLScalarVolumeNode"]) -> bool:
        chosen = [channel.node for channel in self._store.channels()]
        others = [] if self._untouched() else self._store.nodes()
        return any(node in (*chosen, *others) for node in shown)

    def _untouched(self) -> bool:
        inUse = any(map(self._store.node, ("Lesions", "Targets")))
        return bool(self._filled) and self._filled == self._store.channels() and not inUse

    def _goTo(self, volume: "slicer.vtkMRMLScalarVolumeNode") -> None:
        with self._store.batch():
            self._store.selectScan(volume)
            if not self._store.channels():
                self._fill(volume)

    def _fill(self, volume: "slicer.vtkMRMLScalarVolumeNode") -> None:
        with self._store.batch():
            self._store.selectScan(volume)
            if self._untouched() or not self._store.channels():
                self._filled = withSequences(volume)
                self._store.setChannels(self._filled)


def _images(nodes: list["slicer.vtkMRMLScalarVolumeNode"]) -> list["slicer.vtkMRMLScalarVolumeNode"]:
    """A map that a job made stands for its scan."""
    return [scanOf(node) for node in nodes]
