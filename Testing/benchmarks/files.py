"""Reading, writing, exporting and starting, beside SimpleITK, highdicom and plastimatch."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from common import brats_cases, print_table, run_parts, timed

import multispectral as ms
from multispectral.radiotherapy import write_ct_series

CT_SHAPE = (600, 512, 512)


def real_ct(data):
    return data / "dicom" / "ct_with_rtstruct"


def tiled_ct(data):
    """A real chest and its tumour, repeated to fill 512 x 512 x 600."""
    ct, tumour = ms.read_volume(real_ct(data) / "image"), ms.read_mask(real_ct(data) / "mask.nii.gz")
    widths = [(0, side) for side in np.subtract(CT_SHAPE, ct.grid.shape)]
    grid = ct.grid.subgrid(0, 1, CT_SHAPE)
    labels = np.pad(tumour.array, widths).view(np.uint8)
    return ms.Volume(np.pad(ct.array.astype(np.int16), widths, "wrap"), grid), ms.Volume(labels, grid)


def in_turns(ours, theirs, repeats):
    """The least milliseconds of each, and their ratio."""
    ours, theirs = np.min([[timed(run)[1] for run in (ours, theirs)] for _ in range(repeats)], axis=0)
    return 1000 * ours, 1000 * theirs, ours / theirs


def read_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def volumes(data):
    """With how often to time each, and in which formats."""
    case, all_formats = brats_cases(data)[0], (".nii.gz", ".nrrd", ".mha")
    image, labels = (ms.read_volume(case / f"{name}.nii.gz") for name in ("t1", "seg"))
    yield "A slice", image.crop(np.s_[80:81, :, :]), 9, all_formats[:1]
    yield "A BraTS image", image, 5, all_formats
    yield (
        "The same as floats",
        ms.Volume(np.sqrt(image.array, dtype=np.float32), image.grid),
        3,
        all_formats[:2],
    )
    yield "Its labels", labels, 7, all_formats[:2]


def reading(data):
    """SimpleITK wrote all but the large CT. It only reads, and is not asked for an array."""

    def row(name, path, repeats, peer=sitk.ReadImage):
        return name, *in_turns(partial(ms.read_volume, path), partial(peer, str(path)), repeats)

    def rows():
        for number, (name, volume, repeats, endings) in enumerate(volumes(data)):
            for ending in endings:
                sitk.WriteImage(sitk.GetImageFromArray(volume.array), path := f"{number}{ending}", True)
                yield row(f"{name}, {ending}", path, repeats)
        yield row("A DICOM series of 60 slices", real_ct(data) / "image", 5, read_series)
        ct, labels = tiled_ct(data)
        ms.write_volume(ct, "ct.nii.gz")
        yield row("512 x 512 x 600 CT, .nii.gz", "ct.nii.gz", 2)
        sitk.WriteImage(sitk.GetImageFromArray(labels.array), "labels.nii.gz")
        yield row("Its labels, .nii.gz", "labels.nii.gz", 2)
        write_ct_series(ct, "ct")
        yield row("The CT as DICOM", "ct", 2, read_series)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print_table(("Reading", "ms", "SimpleITK", "Ratio"), rows())


def writing(data):
    def rows():
        large = ("Labels of a 512 x 512 x 600 CT", tiled_ct(data)[1], 1, (".nii.gz", ".seg.nrrd"))
        for name, volume, repeats, endings in (*volumes(data), large):
            image = sitk.GetImageFromArray(volume.array)
            for ending in endings:
                ours, theirs = Path(f"ours{ending}"), Path(f"theirs{ending}")
                write = partial(sitk.WriteImage, image, str(theirs), True)
                times = in_turns(partial(ms.write_volume, volume, ours), write, min(repeats, 3))
                yield f"{name}, {ending}", *times, ours.stat().st_size / theirs.stat().st_size

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print_table(("Writing", "ms", "SimpleITK", "Ratio", "Ratio of sizes"), rows())


def python(*words):
    """A fresh process that finds its modules compiled in the present folder, as pip leaves them."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": os.path.abspath("pyc")}
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, check=True, env=environment).stdout


def starting(data):
    case = brats_cases(data)[0]
    labels, image = case / "seg.nii.gz", case / "t1.nii.gz"
    programs = {
        "An empty Python program": ("-c", ""),
        "One that reads the labels with SimpleITK": (
            "-c",
            f"import SimpleITK as s; s.GetArrayFromImage(s.ReadImage({str(labels)!r}))",
        ),
        "`multispectral --help`": ("-m", "multispectral", "--help"),
        "`margin`": ("-m", "multispectral", "margin", labels, "-o", "x.nii.gz", "--mm", 15, "--force"),
        "`measure`": ("-m", "multispectral", "measure", labels, image),
        "`compare`": ("-m", "multispectral", "compare", labels, "x.nii.gz"),
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = ((name, timed(partial(python, *words), 3)[1]) for name, words in programs.items())
        print_table(("A fresh process, on a BraTS case", "Seconds"), rows)


def plastimatch(*words):
    subprocess.run(["plastimatch", "convert", *map(str, words)], capture_output=True, check=True)


def highdicom_seg(mask, folder):
    import highdicom
    import pydicom

    slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda one: one.ImagePositionPatient[2])
    tissue = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    described = highdicom.seg.SegmentDescription(1, "GTV", tissue, tissue, "MANUAL")
    series, instance = highdicom.UID(), highdicom.UID()
    highdicom.seg.Segmentation(
        slices, mask.array, "BINARY", [described], series, 1, instance, 1, "-", "-", "-", "-"
    ).save_as("theirs.dcm")


def structures(data):
    """A clinic's structure set beside plastimatch's reading, with and without its series; then our export."""
    (path,), series = real_ct(data).glob("*.dcm"), real_ct(data) / "image"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        (away := Path("far", "away")).mkdir(parents=True)
        copy = shutil.copy(path, away)
        words = ("--input", path, "--referenced-ct", series, "--xor-contours", "--output-prefix", "masks")
        seconds = timed(partial(plastimatch, *words), 3)[1]
        (file,) = Path("masks").iterdir()
        theirs, rows = ms.read_mask(file), [("plastimatch, as a process", 1.0, seconds)]
        for name, source, like in (
            ("On its series", path, None),
            ("On the job's image", copy, theirs),
            ("Alone", copy, None),
        ):
            ours, seconds = timed(partial(ms.read_mask, source, like=like), 3)
            rows.append((name, ms.compare(theirs, ours).rows[0].dice, seconds))
        print_table(("Reading", "Dice with plastimatch", "Seconds"), rows)

        def export(write):
            return lambda: write([ms.Structure("GTV", ms.read_mask(file))], series, "ours.dcm")

        words = ("--input-prefix", "masks", "--referenced-ct", series, "--output-dicom", "theirs")
        exports = (
            ("RTSTRUCT", ms.write_rtstruct, "plastimatch, as a process", partial(plastimatch, *words)),
            ("DICOM SEG", ms.write_dicom_seg, "highdicom", lambda: highdicom_seg(ms.read_mask(file), series)),
        )
        rows = ((name, peer, *in_turns(export(write), run, 3)) for name, write, peer, run in exports)
        print()
        print_table(("Writing", "Beside", "ms", "Its ms", "Ratio"), rows)


def organs(count=169):
    """A body and its organs, as labels on a CT of 512 x 512 x 600."""
    random = np.random.default_rng(0)
    rows, columns = np.ogrid[-256:256, -256:256]
    body = np.broadcast_to((columns / 230) ** 2 + (rows / 170) ** 2 < 1, CT_SHAPE)
    labels = body.astype(np.uint8)
    for label in range(2, count + 2):
        radii, centre = random.integers(10, 50, 3), random.integers((55, 180, 150), (545, 330, 360))
        axes = np.ogrid[tuple(map(slice, -radii, radii))]
        inside = sum((axis / radius) ** 2 for axis, radius in zip(axes, radii, strict=True)) < 1
        labels[tuple(map(slice, centre - radii, centre + radii))][inside] = label
    voxels = np.broadcast_to(np.where(body[0], 40, -1000).astype(np.int16), CT_SHAPE)
    ct = ms.Volume.from_array(voxels, (1.5, 0.9, 0.9))
    return ct, ms.Volume(labels, ct.grid)


# VmHWM, unlike the usage that `resource` gives, does not count the parent's memory.
WATCHED_COMMAND = """
import sys, time
from multispectral.base.process import prepare_process
from multispectral.batch.session import run_command
from multispectral.cli.parser import command_parser
prepare_process()
moments = []
run_command(command_parser(sys.argv[1]).parse(sys.argv[2:]), lambda *_: moments.append(time.perf_counter()))
moments.append(time.perf_counter())
print(max(later - earlier for earlier, later in zip(moments, moments[1:])))
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6)
"""


def many_structures(data):
    """170 of them."""

    def row(command):
        printed, seconds = timed(partial(python, "-c", WATCHED_COMMAND, *command.split()))
        return f"`{command}`", seconds, *map(float, printed.split())

    ct, labels = organs()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_ct_series(ct, "ct")
        ms.write_volume(labels, "organs.nii.gz")
        commands = (
            "rtstruct organs.nii.gz --series ct -o rs.dcm",
            "rtstruct organs.nii.gz --series ct -o seg.dcm --format seg",
            "compare rs.dcm seg.dcm",
        )
        print_table(("Command", "Seconds", "Longest wait for Cancel", "GB"), map(row, commands))


if __name__ == "__main__":
    run_parts(
        __doc__,
        reading=reading,
        writing=writing,
        starting=starting,
        structures=structures,
        many_structures=many_structures,
    )
