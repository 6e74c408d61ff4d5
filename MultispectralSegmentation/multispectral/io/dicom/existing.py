"""A copy of a clinic's structure set, to which structures can be added."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from ...base.errors import InputError
from ...image.identity import Identity, one_patient
from ..paths import PathLike, existing
from .attributes import identity_of, item, refusing_damage, text_of
from .drawn.reading import read_whole
from .drawn.references import referenced_series, start_of
from .series import Series

# They would vouch for structures that nobody has seen.
_VOIDED = (
    "ReviewDate", "ReviewTime", "ReviewerName", "DigitalSignaturesSequence", "MACParametersSequence",
    "InstanceCreationDate", "InstanceCreationTime", "InstanceCreatorUID", "SeriesDate", "SeriesTime",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class ExistingSet:
    path: Path
    dataset: Dataset

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def read(cls, source: PathLike, output: PathLike) -> "ExistingSet":
        path = existing(source)[0]
        if start_of(path).get("Modality") != "RTSTRUCT":
            raise InputError(f"{path}: this is not an RT Structure Set.")
        if os.path.exists(output) and path.samefile(output):
            raise InputError(f"{path} is only copied, and never changed. Choose another name for the copy.")
        with refusing_damage(path):
            dataset = read_whole(path)
        if not dataset.original_encoding[1]:
            raise InputError(f"{path}: a big-endian file cannot be copied as it is. Export it little-endian.")
        return cls(path, dataset)

    @property
    def identity(self) -> Identity:
        return identity_of(self.dataset, "")

    def opened_for(self, names: Sequence[str], series: Series, same_patient: bool) -> tuple[Dataset, int]:
        """Its attributes, ready for these structures, and the first number that is free for them."""
        dataset = self.dataset
        with refusing_damage(self.path):
            one_patient([self, series], same_patient)
            self._check(names, series)
            numbers = [int(roi.ROINumber) for roi in dataset.StructureSetROISequence]
            numbers += [int(roi.ReferencedROINumber) for roi in dataset.ROIContourSequence]
            for observation in dataset.RTROIObservationsSequence:
                numbers += [int(observation.ObservationNumber), int(observation.ReferencedROINumber)]
            dataset.PredecessorStructureSetSequence = [
                item(
                    ReferencedSOPClassUID=dataset.SOPClassUID, ReferencedSOPInstanceUID=dataset.SOPInstanceUID
                )
            ]
            if not all(map(str.isascii, names)):
                dataset.decode()
                dataset.SpecificCharacterSet = "ISO_IR 192"
        for name in _VOIDED:
            dataset.pop(name, None)
        return dataset, max([0, *numbers]) + 1

    def _check(self, names: Sequence[str], series: Series) -> None:
        header, rois = series.headers[0], self.dataset.StructureSetROISequence
        frames = {
            frame.FrameOfReferenceUID
            for frame in self.dataset.get("ReferencedFrameOfReferenceSequence") or ()
        }
        frames = frames or {roi.ReferencedFrameOfReferenceUID for roi in rois}
        images = referenced_series(self.dataset) or {header.SeriesInstanceUID}
        if header.FrameOfReferenceUID not in frames or header.SeriesInstanceUID not in images:
            raise InputError(f"{self} was not drawn on {series}. Give the series that it refers to.")
        taken = {text_of(roi.get("ROIName")).strip().casefold() for roi in rois}
        if name := next((name for name in names if name.strip().casefold() in taken), None):
            raise InputError(
                f"{self} has a structure {name!r} already. Give ours another name, such as {name}_2."
            )
