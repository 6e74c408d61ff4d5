"""Every job from start to result, through Python, the command line and the module logic.

Python starts from loaded volumes in a fresh process, so its time includes the libraries that the job loads.
The command also starts Python, reads and writes. The modules' jobs run one after another in one scene, as in
a running Slicer. A gap is the longest time without a report of progress, from the start to the end, and so
about the longest wait for Cancel. Peak memory is read from /proc, so this needs Linux.

The parts `twelve` and `others` run only when they are named.
"""

import re
import subprocess
import sys
import tempfile
import time
from compileall import compile_dir
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import print_table, run_parts, timed
from sized_scans import Case, body_ct, head, one_slice, save

import multispectral as ms

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("Testing", "SeedTumorDetect")]

TAKES_CHANNELS = ("cluster", "classify", "detect", "features")
JOBS = (*TAKES_CHANNELS, "register", "anatomy", "margin", "targets", "measure", "compare", "rtstruct")
# The volumes that a job reads, where it does not take all channels and no more.
INPUTS = {"register": 2, "margin": 1, "targets": 2, "compare": 2, "rtstruct": 1}
# The float32 volumes that a job's result has, which count as its classes in the memory budget.
RESULTS = {"cluster": 6, "classify": 2, "anatomy": 8, "targets": 3}


def python_job(job, case, output):
    """A function of `progress`. Only what the job needs is read."""
    read = {
        "margin": [],
        "compare": [],
        "rtstruct": [],
        "register": case.images[:1],
        "targets": case.images[:1],
    }
    images = [ms.read_volume(path) for path in read.get(job, case.images)]
    lesion, strokes = (
        partial(ms.read_mask, case.file("lesion")),
        partial(ms.read_segmentation, case.file("strokes")),
    )
    return {
        "cluster": lambda: partial(ms.cluster, images),
        "classify": lambda: partial(ms.classify, images, training=strokes()),
        "detect": lambda: partial(ms.detect, images, ms.DetectSettings(seeds=[case.seed])),
        "features": lambda: partial(ms.texture_maps, images),
        "register": lambda: partial(ms.register, ms.read_volume(case.file("moved")), *images),
        "anatomy": lambda: lambda progress: ms.find_anatomy(images, progress=progress).segmentation,
        "margin": lambda: partial(ms.margin, lesion(), ms.MarginSettings(mm=15)),
        "targets": lambda: partial(ms.make_targets, [lesion()], *images),
        "measure": lambda: partial(ms.measure, lesion(), images, ms.MeasureSettings(lesions=True)),
        "compare": lambda: partial(ms.compare, lesion(), strokes()),
        "rtstruct": lambda: partial(
            ms.write_rtstruct, [ms.Structure("GTV", lesion())], case.folder / "series", output / "python.dcm"
        ),
    }[job]()


def command_seconds(job, case, output):
    lesion, strokes, first = case.file("lesion"), case.file("strokes"), case.images[0]
    labels, segments = ["-o", output / "labels.nii.gz"], ["-o", output / "segments.seg.nrrd"]
    arguments = {
        "cluster": [*case.images, *labels],
        "classify": [*case.images, "--training", strokes, *labels],
        "detect": [*case.images, "--seed", *case.seed, *labels],
        "features": [*case.images, "-o", output / "maps"],
        "register": [case.file("moved"), first, "-o", output / "motion.tfm"],
        "anatomy": [*case.images, *segments],
        "margin": [lesion, "--mm", 15, *labels],
        "targets": [lesion, "--image", first, *segments],
        "measure": [lesion, *case.images, "--lesions"],
        "compare": [lesion, strokes],
        "rtstruct": [f"GTV={lesion}", "--series", case.folder / "series", "-o", output / "command.dcm"],
    }[job]
    command = [sys.executable, "-m", "multispectral", job, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))[1]


_module_jobs = {}


def load_scene(case):
    import host

    host.start()
    import slicer
    import vtk

    from MultispectralSegmentation import MultispectralSegmentationLogic
    from SeedTumorDetect import SeedTumorDetectLogic

    vtk.vtkOutputWindow.GetInstance().SetDisplayModeToNever()

    def read(name):
        return slicer.modules.volumes.logic().AddArchetypeVolume(str(case.file(name)), name, 0)

    load = slicer.modules.segmentations.logic().LoadSegmentationFromFile
    volumes, lesion, strokes = (
        list(map(read, case.names)),
        *(load(str(case.file(name))) for name in ("lesion", "strokes")),
    )
    gtv = [(lesion, lesion.GetSegmentation().GetNthSegmentID(0))]
    tissues, tumour = MultispectralSegmentationLogic(), SeedTumorDetectLogic()
    targets = partial(tumour.makeTargets, volumes[0], gtv, align=False)

    def export(output):
        tumour.store.setNode("Planning", volumes[0])
        tumour.store.setValue("AlignFirst", False)
        return partial(tumour.export, output / "module.dcm", case.folder / "series", others=gtv)

    _module_jobs.update(
        cluster=lambda _: partial(tissues.cluster, volumes),
        classify=lambda _: partial(tissues.classify, volumes, training=strokes),
        detect=lambda _: partial(tumour.detect, volumes, ms.DetectSettings(seeds=[case.seed])),
        features=lambda _: partial(tissues.textureMaps, volumes),
        register=lambda _: partial(tumour.align, read("moved"), volumes[0]),
        margin=lambda _: partial(targets, ms.TargetSettings(bone=False), anatomy=False),
        targets=lambda _: targets,
        measure=lambda _: partial(tumour.measure, lesion, volumes),
        compare=lambda _: partial(tissues.compare, lesion, strokes, volume=volumes[0]),
        rtstruct=export,
    )


def with_gap(job):
    ticks = [time.perf_counter()]
    result = job(progress=lambda *_: ticks.append(time.perf_counter()))
    ticks.append(time.perf_counter())
    del result
    return ticks[-1] - ticks[0], float(np.diff(ticks).max())


def in_module(job, output):
    """The modules find the anatomy only as a step of the targets."""
    return with_gap(_module_jobs[job](output)) if job in _module_jobs else (None, None)


def in_python(job, case, output):
    """Seconds, the gap, and the peak megabytes above those at the start, the inputs included."""

    def megabytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024

    before = megabytes("VmRSS")
    return *with_gap(python_job(job, case, output)), megabytes("VmHWM") - before


def process(*start):
    return ProcessPoolExecutor(1, get_context("spawn"), *start)


def figures(case, jobs, commands=True):
    """For each job: seconds in Python, the command and the module; two gaps; the peak and its budget."""
    volume = ms.read_volume(case.file("lesion")).array.size * 4 / 2**20
    with process(load_scene, (case,)) as scene:
        for job in jobs:
            with tempfile.TemporaryDirectory() as name, process() as fresh:
                python, gap, peak = fresh.submit(in_python, job, case, Path(name)).result()
                command = command_seconds(job, case, Path(name)) if commands else None
                module, module_gap = scene.submit(in_module, job, Path(name)).result()
            inputs = INPUTS.get(job, len(case.names))
            results = 2 * inputs if job == "features" else RESULTS.get(job, 1)
            yield (
                job,
                python,
                command,
                module,
                gap,
                module_gap,
                peak,
                round(200 + volume * (3 * inputs + results)),
            )


MEMORY = ("Peak (MB)", "Budget (MB)")
COLUMNS = (
    "Job",
    "Python (s)",
    "Command (s)",
    "Module (s)",
    "Gap in Python (s)",
    "Gap in the module (s)",
    *MEMORY,
)


def shown(rows):
    for row in rows:
        yield ["" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row]


@contextmanager
def made(build, data, **options):
    with tempfile.TemporaryDirectory() as folder:
        yield build(data, Path(folder), **options)


def with_series(case):
    """Its first image as DICOM too."""
    from multispectral.io.dicom.synthetic import write_ct_series

    write_ct_series(ms.read_volume(case.images[0]), case.folder / "series")
    return case


def on_slice(data):
    with made(one_slice, data) as case:
        jobs = [job for job in JOBS if job not in ("register", "anatomy")]
        print_table(COLUMNS, shown(figures(with_series(case), jobs)))


_head_rows = {}


def on_head(data):
    def kept(rows):
        return (_head_rows.setdefault(row[0], row) for row in rows)

    with made(head, data) as case:
        print_table(COLUMNS, shown(kept(figures(with_series(case), JOBS))))


def on_ct(data):
    """Its files are not compressed: `files.py` times that."""
    with made(body_ct, data, ending=".nii") as case:
        print_table(COLUMNS, shown(figures(with_series(case), [job for job in JOBS if job != "anatomy"])))


def tenfold(data):
    """The head with ten times the voxels, and its times as multiples of the head's."""

    def against_head(rows):
        for job, python, _, module, *rest in rows:
            _, small, _, small_module, *_ = _head_rows[job]
            yield (
                job,
                python,
                f"{python / small:.1f}",
                module,
                module and f"{module / small_module:.1f}",
                *rest,
            )

    if not _head_rows:
        on_head(data)
        print()
    with made(head, data, times=10, ending=".nii") as case:
        columns = ("Job", "Python (s)", "Times the head's", "Module (s)", "Times the head's", *COLUMNS[4:])
        print_table(columns, shown(against_head(figures(with_series(case), JOBS, commands=False))))


def twelve(data):
    """The head with one channel and with twelve."""
    with made(head, data, channels=12) as case:
        cases = (replace(case, names=case.names[:count]) for count in (1, 12))
        rows = ((len(one.names), *row) for one in cases for row in figures(one, TAKES_CHANNELS))
        print_table(("Channels", *COLUMNS), shown(rows))


def other_scans(data):
    """Scans of other kinds, several of them on more than one grid."""
    sets = {
        "stroke": (("dwi.nii.gz", "adc.nii.gz", "flair.nii.gz"), "seg.nii.gz"),
        "prostate": (("t2w.mha", "adc.mha", "hbv.mha"), "seg.nii.gz"),
        "pet_ct": (("ct.nii.gz", "pet.nii.gz"), "ct_seg.nii.gz"),
        "ms_lesions": (("flair.nii.gz", "t1.nii.gz", "t2.nii.gz"), "seg.nii.gz"),
        "head_with_skull": (("image.nrrd",), "label.nrrd"),
    }

    def copied(data, folder, name):
        files, truth = sets[name]
        images = [ms.read_volume(data / name / file) for file in files]
        case = Case(folder, tuple(file.split(".")[0] for file in files))
        return save(case, images, ms.read_mask(data / name / truth))

    def rows():
        for name in sets:
            with made(copied, data, name=name) as case:
                yield from ((name, *row) for row in figures(case, ("cluster", "detect")))

    print_table(("Scan", *COLUMNS), shown(rows()))


if __name__ == "__main__":
    parts = {"slice": on_slice, "head": on_head, "ct": on_ct, "tenfold": tenfold}
    if len(sys.argv) == 2:
        sys.argv += parts
    # Installing compiles the package, so no job should wait for that.
    compile_dir(Path(ms.__file__).parent, quiet=1)
    run_parts(__doc__, **parts, twelve=twelve, others=other_scans)
