"""Small volumes and DICOM series for tests of files and commands."""

from itertools import permutations, product

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.spatial.transform import Rotation

from multispectral import Grid, Volume
from multispectral.image.resampling import resample_labels

AXIS_ORDERS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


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


def _decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]
