"""`measure` and `compare` beside SimpleITK and scipy and on large scans, and margins by direction."""

import time
from functools import partial

import numpy as np
import SimpleITK as sitk
from common import patients, print_table, read_brats, run_parts, timed
from files import organs
from scipy import ndimage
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


def by_distance_maps(first, second, spacing):
    """The usual way to the 95% Hausdorff distance: two distance maps of the whole grid for each label."""
    figures = []
    for label in np.unique(first)[1:]:
        edges = [(labels == label) & ~ndimage.binary_erosion(labels == label) for labels in (first, second)]
        ways = [ndimage.distance_transform_edt(~goal, spacing)[start] for start, goal in (edges, edges[::-1])]
        figures.append(max(np.percentile(distances, 95) for distances in ways))
    return figures


def shifted(labels):
    return ms.Volume(np.roll(labels.array, (2, 3), axis=(1, 2)), labels.grid)


def comparing(data):
    labels = ms.read_volume(patients(data / "brats", aside=False)[0] / "seg.nii.gz")
    other = shifted(labels)
    table, ours = timed(partial(ms.compare, labels, other), 3)
    distances, theirs = timed(partial(by_distance_maps, labels.array, other.array, labels.grid.spacing))
    np.testing.assert_allclose([pair.hausdorff95_mm for pair in table.rows], distances)
    print_table(("Task", "Seconds", "scipy distance maps"), [("Compare three labels", ours, theirs)])


def watched(job):
    """Seconds in all, and the most between two chances to cancel."""
    moments = [time.perf_counter()]
    job(progress=lambda *_: moments.append(time.perf_counter()))
    moments.append(time.perf_counter())
    return moments[-1] - moments[0], np.diff(moments).max()


def tenfold(data):
    """A trunk with nine organs on a CT of 512 x 512 x 600, and the same on a tenth of the voxels."""
    ct, labels = organs(9)
    ct = ms.Volume(ct.array + np.random.default_rng(0).integers(-30, 30, (600, 1, 512), np.int16), ct.grid)
    coarse = ct.grid.subgrid(0, 10 ** (1 / 3), np.rint(np.divide(ct.grid.shape, 10 ** (1 / 3))))
    small = [ms.Volume(resample_labels(volume, coarse), coarse) for volume in (ct, labels)]
    cases = [(image, drawn, shifted(drawn)) for image, drawn in (small, (ct, labels))]
    jobs = {
        "measure": lambda image, drawn, _: partial(ms.measure, drawn, [image]),
        "measure with a baseline": lambda _, drawn, other: partial(ms.measure, drawn, baseline=other),
        "compare": lambda _, drawn, other: partial(ms.compare, drawn, other),
    }

    def row(name):
        tenth = timed(jobs[name](*cases[0]), 2)[1]
        whole, wait = watched(jobs[name](*cases[1]))
        return name, tenth, whole, whole / tenth, wait

    print_table(("Job", "A tenth (s)", "The CT (s)", "Ratio", "Longest wait for Cancel"), map(row, jobs))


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
    run_parts(__doc__, speed=speed, comparing=comparing, tenfold=tenfold, directions=directions)
