"""A made-up planning CT as a DICOM series, so that export can be tried without a patient's scan."""

from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, generate_uid

from ...image.grid import Grid
from ...image.volume import Volume
from ..paths import PathLike
from ..stored import SWAP_LPS_RAS
from .attributes import decimals, item
from .export import save


def write_ct_series(ct: Volume, folder: PathLike) -> list[Path]:
    """One file for each plane `k` of a volume in Hounsfield units, for a patient called Phantom."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    shared = _series_attributes(ct.grid)
    paths = []
    for number, plane in enumerate(ct.array):
        dataset = item(
            SOPInstanceUID=generate_uid(None),
            InstanceNumber=number + 1,
            ImagePositionPatient=decimals((SWAP_LPS_RAS @ ct.grid.ijk_to_ras @ [0, 0, number, 1])[:3]),
            PixelData=np.rint(plane).astype("<i2").tobytes(),
        )
        dataset.update(shared)
        paths.append(Path(folder, f"CT{number + 1:04}.dcm"))
        save(dataset, paths[-1])
    return paths


def _series_attributes(grid: Grid) -> Dataset:
    axes = (SWAP_LPS_RAS @ grid.ijk_to_ras)[:3, :2] / grid.spacing[:0:-1]
    prone, feet_first = axes[1, 1] < 0, axes[0, 0] * axes[1, 1] < 0
    unknown = (
        "PatientBirthDate PatientSex AccessionNumber ReferringPhysicianName PositionReferenceIndicator KVP"
    )
    return item(
        **dict.fromkeys(unknown.split(), ""),
        SOPClassUID=CTImageStorage,
        PatientName="Phantom^Head",
        PatientID="PHANTOM",
        StudyInstanceUID=generate_uid(None),
        SeriesInstanceUID=generate_uid(None),
        FrameOfReferenceUID=generate_uid(None),
        StudyDate="20000101",
        StudyTime="000000",
        StudyID="1",
        SeriesNumber=1,
        AcquisitionNumber=1,
        SeriesDescription="Synthetic planning CT",
        Manufacturer="MultispectralSegmentation",
        Modality="CT",
        BodyPartExamined="HEAD",
        ImageType=["DERIVED", "SECONDARY", "AXIAL"],
        PatientPosition=("FF" if feet_first else "HF") + ("P" if prone else "S"),
        ImageOrientationPatient=decimals(axes.T.ravel()),
        PixelSpacing=decimals(grid.spacing[1:]),
        SliceThickness=decimals(grid.spacing[:1]),
        Rows=grid.shape[1],
        Columns=grid.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=1,
        RescaleSlope=1,
        RescaleIntercept=0,
        WindowCenter=40,
        WindowWidth=400,
    )
