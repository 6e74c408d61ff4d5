"""Every job through Python, the command line and the module logic, on three sizes and 1, 4 and 12 channels.

Each figure comes from a fresh process. Python and the logic start from loaded volumes; the command line
includes starting Python, reading and writing. Peak memory is read from /proc, so this needs Linux.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import BRATS_FILES, brats_cases, print_table, read_brats, run_parts, timed

import multispectral as ms
from multispectral.image.resampling import resample_image, resample_labels

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("Testing", "SeedTumorDetect")]

# The float32 volumes that a job's result has, which count as its classes in the memory budget.
RESULTS = {"cluster": 6, "classify": 4, "detect": 1, "features": 2, "margin": 1, "compare": 1, "register": 1}
TAKES_CHANNELS = ("cluster", "classify", "detect", "features")


@dataclass(frozen=True)
class Case:
    images: list[Path]
    seed: list[float]
    lesion: Path
    strokes: Path | None = None


def python_job(job, case):
    images = [ms.read_volume(path) for path in case.images] if job not in ("margin", "compare") else []
    lesion = ms.read_mask(case.lesion) if not images else None
    strokes = ms.read_segmentation(case.strokes) if job in ("classify", "compare") else None
    return {
        "cluster": lambda: ms.cluster(images),
        "classify": lambda: ms.classify(images, training=strokes),
        "detect": lambda: ms.detect(images, ms.DetectSettings(seeds=[case.seed])),
        "features": lambda: ms.texture_maps(images),
        "margin": lambda: ms.margin(lesion, ms.MarginSettings(mm=15)),
        "compare": lambda: ms.compare(lesion, strokes),
        "register": lambda: ms.register(images[-1], images[0]),
    }[job]


def module_job(job, case):
    import host

    host.start()
    import slicer
    import vtk

    from MultispectralSegmentation import MultispectralSegmentationLogic
    from SeedTumorDetect import SeedTumorDetectLogic

    vtk.vtkOutputWindow.GetInstance().SetDisplayModeToNever()
    read = slicer.modules.volumes.logic().AddArchetypeVolume
    volumes = [read(str(path), path.name.split(".")[0], 0) for path in case.images]
    load = slicer.modules.segmentations.logic().LoadSegmentationFromFile
    lesion, strokes = load(str(case.lesion)), case.strokes and load(str(case.strokes))
    gtv = [(lesion, lesion.GetSegmentation().GetNthSegmentID(0))]
    tissues, tumour = MultispectralSegmentationLogic(), SeedTumorDetectLogic()
    return {
        "cluster": lambda: tissues.cluster(volumes),
        "classify": lambda: tissues.classify(volumes, training=strokes),
        "detect": lambda: tumour.detect(volumes, ms.DetectSettings(seeds=[case.seed])),
        "features": lambda: tissues.textureMaps(volumes),
        "margin": lambda: tumour.makeTargets(volumes[0], gtv, ms.TargetSettings(bone=False), anatomy=False),
        "compare": lambda: tissues.compare(lesion, strokes, volume=volumes[0]),
        "register": lambda: tumour.align(volumes[-1], volumes[0]),
    }[job]


def command_seconds(job, case):
    with tempfile.TemporaryDirectory() as folder:
        output = ["-o", Path(folder, {"features": "maps", "register": "out.tfm"}.get(job, "out.nii.gz"))]
        arguments = {
            "classify": [*case.images, "--training", case.strokes, *output],
            "detect": [*case.images, "--seed", *case.seed, *output],
            "margin": [case.lesion, "--mm", 15, *output],
            "compare": [case.lesion, case.strokes],
            "register": [case.images[-1], case.images[0], *output],
        }.get(job, [*case.images, *output])
        command = [sys.executable, "-m", "multispectral", job, *map(str, arguments)]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))[1]


def measure(prepare, job, case):
    """Seconds, and the peak megabytes above those of the imports, the inputs included."""

    def megabytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    import scipy.ndimage  # noqa: F401
    import SimpleITK  # noqa: F401

    for name in ms.__all__:
        getattr(ms, name)
    imports = megabytes("VmRSS")
    return timed(prepare(job, case))[1], megabytes("VmHWM") - imports


def row(job, case):
    figures = []
    for prepare in (python_job, module_job):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            figures.append(pool.submit(measure, prepare, job, case).result())
    (python, peak), (module, _) = figures
    volume = ms.read_volume(case.images[0]).array.size * 4 / 2**20
    channels = len(case.images)
    budget = 200 + volume * (3 * channels + RESULTS[job] * (channels if job == "features" else 1))
    seconds = (f"{value:.2f}" for value in (python, command_seconds(job, case), module))
    return job, channels, *seconds, round(peak), round(budget)


COLUMNS = ("Job", "Channels", "Python (s)", "Command (s)", "Module (s)", "Peak (MB)", "Budget (MB)")


def on_grid(data, grid_for, left_out=()):
    """A BraTS case on another grid. Channels 5 to 12 are noisy blends of the four sequences."""
    source = brats_cases(data)[3]
    seed = json.loads((source / "clicks.json").read_text())["whole"]["seed_ras"]
    images = read_brats(source)
    grid, random = grid_for(images[0].grid, seed), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arrays = {image.role: np.nan_to_num(resample_image(image, grid)).astype(np.int16) for image in images}
        paths = [folder / f"{name}.nii" for name in (*reversed(BRATS_FILES), *"abcdefgh")]
        for path in paths:
            array = arrays.get(path.stem)
            if array is None:
                first, second = (arrays[role] for role in random.choice(list(arrays), 2, replace=False))
                blend = np.sqrt(np.abs(first * second.astype(np.float32)))
                array = (blend * (1 + 0.05 * random.standard_normal(grid.shape, np.float32))).astype(np.int16)
            ms.write_volume(ms.Volume(array, grid), path)
        strokes, lesion = ms.read_volume(source / "strokes.nii.gz"), ms.read_mask(source / "seg.nii.gz")
        for labels, file in ((strokes, "strokes.nii.gz"), (lesion, "lesion.nii.gz")):
            ms.write_volume(ms.Volume(resample_labels(labels, grid), grid), folder / file)
        case = Case(paths, seed, folder / "lesion.nii.gz", folder / "strokes.nii.gz")
        runs = [
            (job, count) for job in TAKES_CHANNELS for count in (1, 4, 12) if (job, count) not in left_out
        ]
        runs += [("margin", 1), ("compare", 1), *([("register", 2)] if grid.shape[0] > 1 else [])]
        print_table(COLUMNS, (row(job, replace(case, images=paths[:count])) for job, count in runs))


def one_slice(data):
    def through_seed(grid, seed):
        painted = ms.read_volume(brats_cases(data)[3] / "strokes.nii.gz").array
        k = int(np.count_nonzero(painted, axis=(1, 2)).argmax())
        matrix = grid.ijk_to_ras.copy()
        matrix[:3, 3] = grid.to_ras([k, -8, -8])
        seed[2] = float(matrix[2, 3])
        return ms.Grid((1, 256, 256), matrix)

    on_grid(data, through_seed)


def brats(data):
    on_grid(data, lambda grid, _: grid)


def tenfold(data):
    def finer(grid, _):
        factor = 10 ** (1 / 3)
        return ms.Grid(np.rint(np.multiply(grid.shape, factor)), grid.ijk_to_ras / [*[factor] * 3, 1])

    on_grid(data, finer, left_out=[("features", 12)])  # its 24 maps alone take 8.6 GB


def other_scans(data):
    """Scans of other kinds, several of them on more than one grid. The seed is the lesion's deepest point."""
    from scipy.ndimage import distance_transform_edt

    sets = {
        "stroke": (("dwi.nii.gz", "adc.nii.gz", "flair.nii.gz"), "seg.nii.gz"),
        "prostate": (("t2w.mha", "adc.mha", "hbv.mha"), "seg.nii.gz"),
        "pet_ct": (("ct.nii.gz", "pet.nii.gz"), "ct_seg.nii.gz"),
        "ms_lesions": (("flair.nii.gz", "t1.nii.gz", "t2.nii.gz"), "seg.nii.gz"),
        "head_with_skull": (("image.nrrd",), "label.nrrd"),
    }
    rows = []
    for name, (files, truth) in sets.items():
        lesion = ms.read_mask(data / name / truth)
        depth = distance_transform_edt(lesion.array, lesion.grid.spacing)
        seed = lesion.grid.to_ras(np.unravel_index(depth.argmax(), depth.shape)).tolist()
        case = Case([data / name / file for file in files], seed, data / name / truth)
        rows += [(name, *row(job, case)) for job in ("cluster", "detect")]
    print_table(("Scan", *COLUMNS), rows)


if __name__ == "__main__":
    run_parts(__doc__, slice=one_slice, brats=brats, tenfold=tenfold, others=other_scans)
