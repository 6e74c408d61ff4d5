"""Small volumes and DICOM series for tests of files and commands."""

import shutil
from itertools import permutations, product

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import (
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    MRImageStorage,
    RTStructureSetStorage,
    generate_uid,
)
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Grid, Volume
from multispectral.image.resampling import resample_labels
from multispectral.io.dicom.attributes import item
from multispectral.radiotherapy import write_ct_series

AXIS_ORDERS = list(product(permutations(range(3)), product((1, -1), repeat=3)))
POSITIONS = {"supine": (0, 0, 0), "prone": (0, 0, 180), "feet first": (0, 180, 0), "oblique": (17, -9, 25)}


def lopsided(order=((0, 1, 2), (1, 1, 1)), degrees=(10, -20, 15), dtype=np.int16):
    """Unequal sides and spacing, oblique axes, and a different value in every voxel."""
    axes, signs = order
    matrix = np.eye(4)
    turned = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, :3] = turned[:, axes] * signs * [0.7, 1.1, 2.5]
    matrix[:3, 3] = [12.5, -30, 7]
    return Volume(np.arange(1, 121, dtype=dtype).reshape(4, 5, 6), Grid((4, 5, 6), matrix))


def assert_same_place(found, expected, tolerance=1e-3):
    """Every voxel has its value at the same point in the patient, whatever the order of the axes."""
    ours, theirs = found.grid.canonical(), expected.grid.canonical()
    np.testing.assert_allclose(ours.ijk_to_ras, theirs.ijk_to_ras, atol=tolerance)
    np.testing.assert_array_equal(resample_labels(found, ours), resample_labels(expected, theirs))


def three_tissues(seed=0, shape=(10, 20, 24), radius=7):
    """Two noisy channels of slabs 1 and 2 around a ball 3, and those labels."""
    k, j, i = np.indices(shape)
    labels = np.where(j < shape[1] // 2, 1, 2).astype(np.uint8)
    labels[(2 * k - 10) ** 2 + (j - 10) ** 2 + (i - 14) ** 2 < radius**2] = 3
    noise = np.random.default_rng(seed).normal(0, 2, (2, *shape))
    channels = np.rint(np.array([[0, 90, 140, 200], [0, 180, 100, 150]])[:, labels] + noise).astype(np.int16)
    first, second, truth = (Volume.from_array(array, (2, 1, 1)) for array in (*channels, labels))
    return [first, second], truth


def write_series(volume, folder, *, slopes=None, **attributes):
    """One file for each plane. Returns their paths in the planes' order, which names and numbers hide."""
    folder.mkdir(parents=True, exist_ok=True)
    lps = np.diag([-1, -1, 1, 1]) @ volume.grid.ijk_to_ras
    spacing = volume.grid.spacing
    shared = {
        "SOPClassUID": MRImageStorage, "Modality": "MR", "SeriesNumber": 1, "PatientID": "TEST",
        "SeriesInstanceUID": generate_uid(), "StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4",
        "ImageOrientationPatient": _decimals((lps[:3, :2] / spacing[:0:-1]).T), "SliceThickness": 9,
        "PixelSpacing": _decimals(spacing[1:]), "Rows": volume.grid.shape[1], "Columns": volume.grid.shape[2],
        "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2", "PixelRepresentation": 1,
        "BitsAllocated": 16, "BitsStored": 16, "HighBit": 15,
    } | attributes  # fmt: skip
    paths = []
    for plane, number in enumerate(np.random.default_rng(0).permutation(len(volume.array)).tolist()):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.update(shared)
        dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(), number
        dataset.ImagePositionPatient = _decimals((lps @ [0, 0, plane, 1])[:3])
        if slopes:
            dataset.RescaleSlope, dataset.RescaleIntercept = slopes[plane], 0
        dataset.PixelData = volume.array[plane].astype("<i2").tobytes()
        paths.append(folder / f"{dataset.SeriesNumber}-{dataset.get('EchoTime', 0)}-{number}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def tilted(degrees=15):
    """Axial slices that a tilted gantry has sheared."""
    matrix = np.diag([-0.7, -1.1, 2.5, 1])
    matrix[1:3, 1] = -1.1 * np.cos(np.radians(degrees)), 1.1 * np.sin(np.radians(degrees))
    return Volume(lopsided().array, Grid((4, 5, 6), matrix))


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def points_of(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


def scan_grid(degrees=(0, 0, 0), spacing=(0.9, 1.1, 2.0), shape=(26, 50, 64)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing * [-1, -1, 1]
    matrix[:3, 3] = -matrix[:3, :3] @ np.array(shape[::-1]) / 2 + 0.123456789
    return Grid(shape, matrix)


def ball(grid, centre, radius):
    return np.linalg.norm(points_of(grid) - centre, axis=-1) <= radius


def hollow_ball(grid):
    """A hollow ball off the centre, with an island in it and another beside it."""
    shell = ball(grid, (5, -3, 2), 15) & ~ball(grid, (6, -3, 2), 9)
    return Volume(shell | ball(grid, (6, -3, 2), 4) | ball(grid, (-16, 9, -6), 4), grid)


def make_series(folder, grid, seed=0, **attributes):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 3000, grid.shape), 2)
    paths = write_ct_series(Volume(texture, grid), folder)
    for path in paths if attributes else ():
        dataset = pydicom.dcmread(path)
        with pydicom.config.disable_value_validation():
            dataset.update(attributes)
            dataset.save_as(path)
    return paths


def sheared(grid):
    return Grid(grid.shape, grid.ijk_to_ras @ [[1, 0, 0, 0], [0, 1, 0.4, -5], [0, 0, 1, 0], [0, 0, 0, 1]])


def edit(path, **attributes):
    dataset = pydicom.dcmread(path)
    dataset.update(attributes)
    dataset.save_as(path)


def write_uneven_series(heights, folder, thicknesses=None, numbers=None):
    """Axial slices of 8 x 8 mm whose voxels are ten times their height."""
    voxels = np.broadcast_to(np.reshape(heights, (-1, 1, 1)) * 10, (len(heights), 8, 8))
    paths = write_series(Volume.from_array(voxels), folder)
    for n, path in enumerate(paths):
        edit(
            path,
            ImagePositionPatient=[0, 0, float(heights[n])],
            SliceThickness=thicknesses[n] if thicknesses else 2,
            InstanceNumber=numbers[n] if numbers else n + 1,
        )
    return paths


def write_structure_set(rois, images, path, **attributes):
    """As a planning system would. `rois` has, by name, polygons of RAS points."""
    headers = [pydicom.dcmread(image, stop_before_pixels=True) for image in images]
    first, frame = headers[0], headers[0].FrameOfReferenceUID
    slices = [
        item(ReferencedSOPClassUID=h.SOPClassUID, ReferencedSOPInstanceUID=h.SOPInstanceUID) for h in headers
    ]
    series = item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=slices)
    study = item(ReferencedSOPInstanceUID=first.StudyInstanceUID, RTReferencedSeriesSequence=[series])
    referenced = item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
    dataset = item(
        SOPClassUID=RTStructureSetStorage, SOPInstanceUID=generate_uid(), SeriesInstanceUID=generate_uid(),
        Modality="RTSTRUCT", PatientName=first.get("PatientName"), PatientID=first.PatientID,
        StudyInstanceUID=first.StudyInstanceUID, StructureSetLabel="Plan", StructureSetROISequence=[],
        ReferencedFrameOfReferenceSequence=[referenced],
        ROIContourSequence=[], RTROIObservationsSequence=[], **attributes,
    )  # fmt: skip
    for number, (name, polygons) in enumerate(rois.items(), 1):
        contours = [
            item(
                ContourGeometricType="CLOSED_PLANAR" if len(points) > 1 else "POINT",
                NumberOfContourPoints=len(points),
                ContourData=[f"{value:.2f}" for value in (points * [-1, -1, 1]).ravel()],
            )
            for points in polygons
        ]
        roi = item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        dataset.StructureSetROISequence.append(roi)
        drawn = item(ReferencedROINumber=number, ROIDisplayColor=[255, 0, 0], ContourSequence=contours)
        dataset.ROIContourSequence.append(drawn)
        dataset.RTROIObservationsSequence.append(item(ObservationNumber=number, ReferencedROINumber=number))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)


def _decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]
