"""Which patient and scan a node belongs to, from the subject hierarchy or else from names and folders."""

import os
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import slicer

from multispectral.image.identity import UNKNOWN, Identity, one_patient
from multispectral.image.roles import choose_role, known_role

MADE_FROM = "MultispectralMadeFrom"
_SAME_PATIENT_AS = "Multispectral.SamePatientAs"
_FOLDER = "Multispectral.Folder"
_FRAME = "DICOM.FrameOfReferenceUID"
_CONTRAST_AGENT = "0018,0010"
_CONTRAST_WORDS = {"c", "ce", "gad", "gd"}


class _Named(NamedTuple):
    name: str
    identity: Identity

    def __str__(self) -> str:
        return self.name


def drawnOn(node: "slicer.vtkMRMLSegmentationNode") -> Any:
    """The node that gave a segmentation its grid, nearly always a volume, or None."""
    return node.GetNodeReference(slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole())


def madeFrom(node: "slicer.vtkMRMLVolumeNode") -> "slicer.vtkMRMLNode | None":
    """The volume on whose grid a job wrote this one."""
    return node.GetNodeReference(MADE_FROM)


def scanOf(node: "slicer.vtkMRMLNode") -> Any:
    """The volume that a segmentation or a result goes back to, or else the node itself."""
    seen = [node]
    while (source := drawnOn(seen[-1]) or madeFrom(seen[-1])) and source not in seen:
        seen.append(source)
    return seen[-1]


def identityOf(node: "slicer.vtkMRMLNode") -> Identity:
    """With the frame of reference of its own coordinates."""
    hierarchy, patient = _hierarchy(), _ancestor(node, "Patient")
    if not patient:
        return UNKNOWN
    series = hierarchy.GetItemByDataNode(scanOf(node))
    frame = series and (hierarchy.GetItemAttribute(series, _FRAME) or hierarchy.GetItemUID(series, _FRAME))
    who = Identity.from_text(hierarchy.GetItemAttribute(patient, _SAME_PATIENT_AS)) or _recorded(patient)
    return replace(who, frame=Identity.from_dicom(frame_uid=frame).frame)


def checkOnePatient(nodes: Iterable["slicer.vtkMRMLNode | None"]) -> None:
    one_patient(_Named(node.GetName(), identityOf(node)) for node in nodes if node)


def otherPatients(first: "slicer.vtkMRMLNode", second: "slicer.vtkMRMLNode") -> bool:
    """Whether they are known to be. False if either patient is unknown."""
    return identityOf(first).is_other_patient(identityOf(second))


def patientLabels(nodes: Iterable["slicer.vtkMRMLNode"]) -> list[int]:
    """The hierarchy's patients among these nodes, whatever the user has said of them since."""
    items = dict.fromkeys(_ancestor(node, "Patient") for node in nodes)
    return list({_recorded(item): item for item in items if item and _recorded(item)}.values())


def setSamePatient(nodes: Sequence["slicer.vtkMRMLNode"], same: bool) -> None:
    """Say that the nodes' patients are one under several labels, as research copies are, or take it back."""
    items = patientLabels(nodes)
    for item in items:
        _hierarchy().SetItemAttribute(item, _SAME_PATIENT_AS, _recorded(items[0]).to_text() if same else "")


def samePatient(first: "slicer.vtkMRMLNode", second: "slicer.vtkMRMLNode") -> bool:
    """Whether there is evidence that they are."""
    if _ancestor(first, "Patient") and _ancestor(second, "Patient"):
        return _ancestor(first, "Patient") == _ancestor(second, "Patient") or (
            bool(identityOf(first).patient and identityOf(second).patient)
            and not otherPatients(first, second)
        )
    return sameScan(first, second)


def sameScan(first: "slicer.vtkMRMLNode", second: "slicer.vtkMRMLNode") -> bool:
    """Of one study, or else from one folder and named alike but for the kind of image.

    A grid is no evidence, as whole data sets share one.
    """
    first, second = scanOf(first), scanOf(second)
    studies = [_ancestor(node, "Study") for node in (first, second)]
    return studies[0] == studies[1] if any(studies) else _origin(first) == _origin(second)


def rememberFolders() -> None:
    """Saving the scene may put the files of all patients into one folder."""
    for node in images():
        if not node.GetAttribute(_FOLDER):
            node.SetAttribute(_FOLDER, _folder(node))


def roleOf(node: "slicer.vtkMRMLScalarVolumeNode") -> str | None:
    """The DICOM header outranks the name."""
    item = _hierarchy().GetItemByDataNode(node)
    modality = _hierarchy().GetItemAttribute(item, "DICOM.Modality") if item else ""
    agent = "".join(slicer.dicomDatabase.instanceValue(uid, _CONTRAST_AGENT) for uid in _instances(node)[:1])
    return choose_role(node.GetName(), modality=modality, contrast_agent=agent)


def databaseFiles(node: "slicer.vtkMRMLScalarVolumeNode", first: int | None = None) -> list[str]:
    """The files that Slicer's DICOM module loaded the volume from; none unless the database has them all."""
    files = [slicer.dicomDatabase.fileForInstance(uid) for uid in _instances(node)[:first]]
    return files if all(files) else []


def fileBeside(node: "slicer.vtkMRMLNode", scan: "slicer.vtkMRMLNode") -> None:
    """Put a result into its scan's study, so that it knows its patient even after the scan is deleted."""
    if study := _ancestor(scan, "Study"):
        hierarchy = _hierarchy()
        hierarchy.SetItemParent(hierarchy.GetItemByDataNode(node) or hierarchy.CreateItem(study, node), study)


def images() -> list["slicer.vtkMRMLScalarVolumeNode"]:
    """The scene's scans, without labelmaps and our results."""
    return [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if node.GetImageData() and not node.GetHideFromEditors()
        if not node.IsA("vtkMRMLLabelMapVolumeNode") and not madeFrom(node)
    ]


def _instances(node: "slicer.vtkMRMLScalarVolumeNode") -> list[str]:
    """None where the application was started without a DICOM database."""
    uids = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    return list(dict.fromkeys(uids)) if getattr(slicer, "dicomDatabase", None) else []


def _hierarchy() -> "slicer.vtkMRMLSubjectHierarchyNode":
    return slicer.mrmlScene.GetSubjectHierarchyNode()


def _ancestor(node: "slicer.vtkMRMLNode", level: str) -> int:
    """The patient or study above a node, or else above its scan; 0 if there is none."""
    hierarchy = _hierarchy()
    items = filter(None, map(hierarchy.GetItemByDataNode, (node, scanOf(node))))
    return next(filter(None, (hierarchy.GetItemAncestorAtLevel(item, level) for item in items)), 0)


def _recorded(patient: int) -> Identity:
    number, name = (_hierarchy().GetItemAttribute(patient, f"DICOM.Patient{tag}") for tag in ("ID", "Name"))
    return Identity.from_dicom(number, "" if name == "No name" else name)  # the DICOM module's word for none


def _folder(node: "slicer.vtkMRMLStorableNode") -> str:
    """A digest, as the path may name the patient."""
    storage = node.GetStorageNode()
    path = os.path.dirname((storage and storage.GetFullNameFromFileName()) or "")
    return node.GetAttribute(_FOLDER) or f"{zlib.crc32(os.fsencode(path)):08x}"


def _origin(node: "slicer.vtkMRMLStorableNode") -> tuple[str, list[str]]:
    words = re.findall(r"[^\W_]+", node.GetName().lower())
    return _folder(node), [word for word in words if not known_role(word) and word not in _CONTRAST_WORDS]
