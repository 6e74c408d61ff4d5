"""Reading, writing, comparing and starting, beside SimpleITK, nibabel and scipy."""

import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
from common import brats_cases, print_table, run_parts, timed
from scipy import ndimage

import multispectral


def by_distance_maps(first, second, spacing):
    """The usual way to the 95% Hausdorff distance: two distance maps of the whole grid for each label."""
    figures = []
    for label in np.unique(first)[1:]:
        edges = [(labels == label) & ~ndimage.binary_erosion(labels == label) for labels in (first, second)]
        ways = [ndimage.distance_transform_edt(~goal, spacing)[start] for start, goal in (edges, edges[::-1])]
        figures.append(max(np.percentile(distances, 95) for distances in ways))
    return figures


def in_new_process(words, first="pass"):
    program = f"import sys; {first}; from multispectral.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", program, *words], capture_output=True, check=True)


def speed(data):
    case = brats_cases(data)[0]
    scan, series = case / "t1.nii.gz", data / "dicom" / "ct_with_rtstruct" / "image"
    labels = multispectral.read_volume(case / "seg.nii.gz")
    shifted = multispectral.Volume(np.roll(labels.array, (2, 3), axis=(0, 2)), labels.grid)
    image = sitk.ReadImage(str(case / "seg.nii.gz"))
    rows = []

    def row(task, ours, peer, theirs, repeats=3):
        (our_result, our_time), (their_result, their_time) = timed(ours, repeats), timed(theirs, repeats)
        rows.append((task, our_time, peer, their_time))
        return our_result, their_result

    row(
        "Read a BraTS image",
        lambda: multispectral.read_volume(scan),
        "SimpleITK",
        lambda: sitk.ReadImage(str(scan)),
    )
    row(
        "Read a BraTS image",
        lambda: multispectral.read_volume(scan),
        "nibabel",
        lambda: np.asarray(nibabel.load(scan).dataobj),
    )
    row(
        "Read a DICOM series of 60 slices",
        lambda: multispectral.read_volume(series),
        "SimpleITK",
        lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series))),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "labels.nii.gz"))
        row(
            "Write its labels",
            lambda: multispectral.write_volume(labels, path),
            "SimpleITK",
            lambda: sitk.WriteImage(image, path),
        )
        margin = ["margin", str(case / "seg.nii.gz"), "-o", path, "--mm", "15", "--force"]
        row(
            "`multispectral margin` on NIfTI files",
            lambda: in_new_process(margin),
            "the same with scipy's rotations loaded",
            lambda: in_new_process(margin, "import scipy.spatial.transform"),
        )
    table, distances = row(
        "Compare three labels",
        lambda: multispectral.compare(labels, shifted),
        "scipy distance maps",
        lambda: by_distance_maps(labels.array, shifted.array, labels.grid.spacing),
        repeats=1,
    )
    np.testing.assert_allclose([pair.hausdorff95_mm for pair in table.rows], distances)
    row(
        "`multispectral --help`",
        lambda: subprocess.run(
            [sys.executable, "-m", "multispectral", "--help"], capture_output=True, check=True
        ),
        "an empty Python program",
        lambda: subprocess.run([sys.executable, "-c", ""], check=True),
    )
    print_table(("Task", "Seconds", "Beside", "Seconds"), rows)


if __name__ == "__main__":
    run_parts(__doc__, speed=speed)
