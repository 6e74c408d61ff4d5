"""The notice that the chosen nodes are of different patients, and the user's way to say otherwise."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

from slicer.i18n import tr as _

from ..scene.scans import otherPatients, patientLabels, setSamePatient
from .controls import PROBLEM_COLOR, checkBox, column, label, showText


class SamePatient:
    """Hidden unless the choices carry several patients' labels. The tick holds for those labels alone."""

    def __init__(self, nodes: Callable[[], list[Any]], changed: Callable[[], None]) -> None:
        self._nodes, self._changed = nodes, changed
        self.notice = label()
        self.notice.styleSheet = f"color: {PROBLEM_COLOR}"
        self.check = checkBox(
            _("Same patient"),
            _("Tick this only if one patient's images were given different IDs, as research copies are."),
            self._set,
        )
        self.widget = column(self.notice, self.check)

    def refresh(self) -> None:
        nodes = sorted(self._nodes(), key=lambda node: not node.IsA("vtkMRMLVolumeNode"))
        several = len(patientLabels(nodes)) > 1
        clash = next((pair for pair in combinations(nodes, 2) if otherPatients(*pair)), ()) if several else ()
        text = _("{} and {} are of different patients, by their DICOM ID or name.")
        showText(self.notice, text.format(*(node.GetName() for node in clash)) if clash else "")
        self.check.checked = several and not clash
        self.widget.visible = several

    def _set(self, same: bool) -> None:
        setSamePatient(self._nodes(), same)
        self._changed()
