"""Reading, writing, comparing and starting, beside SimpleITK, nibabel, plastimatch and scipy."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
from common import brats_cases, print_table, run_parts, timed
from scipy import ndimage

import multispectral
from multispectral.radiotherapy import write_ct_series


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
    return subprocess.run([sys.executable, "-c", program, *words], capture_output=True, check=True).stdout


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


def plastimatch_masks(structure_set, series, folder):
    command = [
        "plastimatch",
        "convert",
        "--input",
        structure_set,
        "--referenced-ct",
        series,
        "--xor-contours",
    ]
    subprocess.run([*command, "--output-prefix", folder], capture_output=True, check=True)
    return sorted(Path(folder).iterdir())


def structures(data):
    """A clinic's structure set beside plastimatch's reading, with and without its series."""
    case = data / "dicom" / "ct_with_rtstruct"
    (path,) = case.glob("*.dcm")
    with tempfile.TemporaryDirectory() as folder:
        (away := Path(folder, "far", "away")).mkdir(parents=True)
        copy = shutil.copy(path, away)
        (file,), seconds = timed(lambda: plastimatch_masks(path, case / "image", f"{folder}/masks"), 3)
        theirs, rows = multispectral.read_mask(file), [("plastimatch, as a process", 1.0, seconds)]
        for name, source, like in (
            ("On its series", path, None),
            ("On the job's image", copy, theirs),
            ("Alone", copy, None),
        ):
            ours, seconds = timed(partial(multispectral.read_mask, source, like=like), 3)
            rows.append((name, multispectral.compare(theirs, ours).rows[0].dice, seconds))
    print_table(("Reading", "Dice with plastimatch", "Seconds"), rows)


def many_structures(data):
    """A body and 169 organs on a CT of 512 x 512 x 600."""
    random = np.random.default_rng(0)
    rows, columns = np.ogrid[-256:256, -256:256]
    body = np.broadcast_to((columns / 230) ** 2 + (rows / 170) ** 2 < 1, (600, 512, 512))
    labels = body.astype(np.uint8)
    for label in range(2, 171):
        radii, centre = random.integers(10, 50, 3), random.integers((55, 180, 150), (545, 330, 360))
        inside = (
            sum(
                (axis / radius) ** 2
                for axis, radius in zip(np.ogrid[tuple(map(slice, -radii, radii))], radii, strict=True)
            )
            < 1
        )
        labels[tuple(map(slice, centre - radii, centre + radii))][inside] = label
    ct = multispectral.Volume.from_array(
        np.broadcast_to(np.where(body[0], 40, -1000), body.shape), (1.5, 0.9, 0.9)
    )
    # VmHWM, unlike the usage that `resource` gives, does not count the parent's memory.
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    report = f"import atexit; atexit.register(lambda: print({peak}))"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_ct_series(ct, "ct")
        multispectral.write_volume(multispectral.Volume(labels, ct.grid), "organs.nii.gz")
        table = []
        for command in (
            "rtstruct organs.nii.gz --series ct -o rs.dcm",
            "rtstruct organs.nii.gz --series ct -o seg.dcm --format seg",
            "compare rs.dcm seg.dcm",
        ):
            printed, seconds = timed(partial(in_new_process, command.split(), report), 1)
            table.append((f"`{command}`", seconds, int(printed.split()[-1]) / 1e6))
    print_table(("Command", "Seconds", "GB"), table)


if __name__ == "__main__":
    run_parts(__doc__, speed=speed, structures=structures, many_structures=many_structures)
