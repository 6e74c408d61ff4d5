"""`measure` against SimpleITK's label statistics, and margins by direction."""

from functools import partial

import numpy as np
import SimpleITK as sitk
from common import patients, print_table, read_brats, run_parts, timed
from scipy.spatial.transform import Rotation

import multispectral as ms
from multispectral.image.resampling import moved, resample_labels
from multispectral.measures.sizes import Lesions


def by_simpleitk(labels, images):
    """Volume, Feret diameter, centroid and the intensities' moments. It has no lesions or axial diameters."""
    mask = sitk.GetImageFromArray(labels.array)
    mask.SetSpacing(labels.grid.spacing[::-1].tolist())
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.ComputeFeretDiameterOn()
    shape.ComputePerimeterOff()
    shape.Execute(mask)
    means = []
    for image in images:
        voxels, statistics = sitk.GetImageFromArray(image.array), sitk.LabelStatisticsImageFilter()
        voxels.CopyInformation(mask)
        statistics.Execute(voxels, mask)
        means.append(statistics.GetMean(1))
    return shape.GetPhysicalSize(1) / 1000, shape.GetFeretDiameter(1), means


def largest_lesion(case):
    mask = ms.read_mask(case / "seg.nii.gz")
    numbers = resample_labels(Lesions(mask).numbers, mask.grid)
    return ms.Volume((numbers == 1).astype(np.uint8), mask.grid)


def speed(data):
    rows, settings = [], ms.MeasureSettings(align="off")
    for case in patients(data / "brats", aside=True):
        labels, images = largest_lesion(case), read_brats(case)
        result, ours = timed(partial(ms.measure, labels, images, settings), 3)
        (volume, diameter, means), theirs = timed(partial(by_simpleitk, labels, images))
        (found,) = result.labels
        figures = [found.volume_ml, found.diameter_mm, *(image.mean for image in found.images)]
        worst = np.abs(np.divide(figures, [volume, diameter, *means]) - 1).max()
        rows.append((case.name, found.volume_ml, ours, theirs, f"{worst:.0e}"))
    print_table(("Case", "Volume (mL)", "Seconds", "SimpleITK", "Largest relative difference"), rows)


def directions(data):
    rows, mask = [], largest_lesion(patients(data / "brats", aside=False)[0])
    for degrees in (0, 15):
        turn = np.eye(4)
        turn[:3, :3] = Rotation.from_euler("x", degrees, degrees=True).as_matrix()
        turned = moved(mask, turn)
        grown = [partial(ms.margin, turned, ms.MarginSettings(mm=mm)) for mm in (15, (15, 10, 5), -5)]
        rows.append((degrees, *(timed(grow, 3)[1] for grow in grown)))
    print_table(("Tilt (degrees)", "15 mm (s)", "15, 10 and 5 mm (s)", "-5 mm (s)"), rows)


if __name__ == "__main__":
    run_parts(__doc__, speed=speed, directions=directions)
