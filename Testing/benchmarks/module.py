"""The two panels and the Segment Editor effect in the test host, from a user's action to its result."""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import sized_scans
from common import BRATS_FILES, brats_cases, print_table, run_parts, timed

FOLDERS = [str(Path(__file__).parents[2] / folder) for folder in ("Testing", "SeedTumorDetect")]
sys.path += FOLDERS


def load(images, *segmentations):
    """A new scene with these files, read by Slicer's own readers."""
    import host

    host.start().reset()
    import slicer

    read = slicer.modules.volumes.logic().AddArchetypeVolume
    volumes = [read(str(path), path.name.split(".")[0], 0) for path in images]
    read = slicer.modules.segmentations.logic().LoadSegmentationFromFile
    return volumes, *(read(str(path)) for path in segmentations)


def same_voxels(data):
    import multispectral
    from multispectral.cli import main
    from multispectral.image.resampling import resample_labels

    case = brats_cases(data)[0]
    volumes, strokes = load(
        [case / f"{stem}.nii.gz" for stem in BRATS_FILES.values()], case / "strokes.nii.gz"
    )
    from MultispectralSegmentation import MultispectralSegmentationLogic
    from MultispectralSlicer.scene.frame import Frame
    from MultispectralSlicer.scene.volumes import readVolume

    logic, rows = MultispectralSegmentationLogic(), []
    images = [f"{role}={case / stem}.nii.gz" for role, stem in BRATS_FILES.items()]
    for job, options, run in (
        ("cluster", [], lambda: logic.cluster(volumes)),
        (
            "classify",
            ["--training", case / "strokes.nii.gz"],
            lambda: logic.classify(volumes, training=strokes),
        ),
    ):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            path = Path(folder) / "labels.nii.gz"
            _, command_seconds = timed(lambda argv=(job, *images, *options, "-o", path): main(list(argv)))
            expected = multispectral.read_volume(path)
        result, seconds = timed(run)
        labels = resample_labels(readVolume(result.labelmap, Frame(result.labelmap)), expected.grid)
        rows.append((job, np.count_nonzero(labels != expected.array), seconds, command_seconds))
    print_table(("Job", "Voxels that differ", "Module (s)", "Command line, with files (s)"), rows)


def waits(panel, action, settled, clock=time.perf_counter):
    """Until it has settled; the longest that the application is frozen; the longest that a job runs on."""
    from host import user
    from MultispectralSlicer.ui.jobs import _Worker

    ticks, gaps, progress, run = [clock()], [0.0], _Worker._progress, _Worker.run

    def noted(worker, *report):
        gaps.append(clock() - getattr(worker, "heard", clock()))
        worker.heard = clock()
        if report:
            progress(worker, *report)

    with mock.patch.multiple(_Worker, _progress=noted, run=lambda worker: (run(worker), noted(worker))):
        action()
        ticks.append(clock())
        user.wait_until(lambda: ticks.append(clock()) or settled())
    assert not (panel.jobs.message.styleSheet and "failed" in panel.jobs.message.text), (
        panel.jobs.message.text
    )
    return ticks[-1] - ticks[0], np.diff(ticks).max(), max(gaps)


def click(point, **keys):
    from host.mouse import Mouse

    with Mouse() as mouse:
        mouse.click(point, **keys)


def tumour_steps(case):
    """Each step is its name, a panel, what the user does, and how to tell that it is over."""
    import host

    volumes, lesion = load(case.images, case.file("lesion"))
    import slicer

    from host import user
    from MultispectralSlicer.scene.store import Channel, SegmentChoice
    from SeedTumorDetectLib.logic.defaults import offerAsGtv

    slicer.util.setSliceViewerLayers(background=volumes[0])
    panel = host.start().open("SeedTumorDetect")
    panel.store.setChannels([Channel.guessed(node) for node in volumes])
    user.wait(panel)

    def step(name, action, *arguments, **keys):
        return name, panel, partial(action, *arguments, **keys), lambda: not panel.outline.queue.steps

    def job(name, button):
        return name, panel, partial(user.click, button), lambda: not panel.jobs.running

    yield step("Click", click, case.seed)
    assert panel.logic.lesions.draft.segment, panel.jobs.message.text
    yield step("Correction", click, np.add(case.seed, (8, 0, 0)), control=True)
    yield step("Undo", user.click, panel.outline.undoButton)
    yield job("Measure", panel.measure.measureButton)
    yield step("Discard", user.click, panel.outline.discardButton)
    user.choose(panel.targets.planning.widget, volumes[0])
    offerAsGtv(panel.store, [SegmentChoice(lesion, lesion.GetSegmentation().GetNthSegmentID(0))])
    user.wait(panel)
    yield job("Make targets", panel.targets.updateButton)
    assert panel.store.node("Targets"), panel.jobs.message.text
    user.enter(panel.targets.margins.fields["ctv_mm"].number, 10)
    yield job("Update targets", panel.targets.updateButton)
    yield step("Undo targets", user.click, panel.targets.undoButton)
    if (case.folder / "series").exists():
        panel.logic.updateTargets()
        panel.store.setValue("SeriesFolder", str(case.folder / "series"))
        with tempfile.TemporaryDirectory() as folder:
            panel.store.setValue("ExportFile", str(Path(folder, "plan.dcm")))
            yield job("Export", panel.export.exportButton)
            assert Path(folder, "plan.dcm").exists(), panel.jobs.message.text
    if volumes[0].GetImageData().GetDimensions()[2] > 1:
        moved = slicer.modules.volumes.logic().AddArchetypeVolume(str(case.file("moved")), "moved", 0)
        user.choose(panel.align.moving.widget, moved)
        yield job("Align", panel.align.alignButton)


def effect_steps(case):
    import host

    app, (volumes,) = host.start(), load(case.images)
    import slicer

    app.load("SeedTumorDetect")
    app.editor.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    app.editor.setSourceVolumeNode(volumes[0])
    app.editor.setActiveEffectByName("Outline lesion")
    options = app.editor.activeEffect().self().options
    for name, action in (
        ("Effect: click", partial(click, case.seed)),
        ("Effect: correction", partial(click, np.add(case.seed, (8, 0, 0)), control=True)),
        ("Effect: undo", app.editor.undo),
    ):
        yield name, options, action, lambda: options.settled


def tissue_steps(case, whole_scan=True):
    import host

    volumes, strokes, lesion = load(case.images, case.file("strokes"), case.file("lesion"))
    from host import user
    from MultispectralSlicer.scene.store import Channel

    panel = host.start().open("MultispectralSegmentation")
    panel.store.setChannels([Channel.guessed(node) for node in volumes])
    panel.store.setNode("Training", strokes)
    panel.store.setNode("Reference", lesion)

    def job(name, button):
        return name, panel, partial(user.click, button), lambda: panel.preview.settled

    if whole_scan:
        yield job("Texture maps", panel.textureButton)
        yield job("Apply, automatic", panel.applyButton)
    user.choose(panel.method.source.widget, "Painted segments")
    yield job("First preview", panel.preview.box)
    assert panel.preview.nodes.segmentation is not None, panel.jobs.message.text
    yield (
        "Preview after a stroke",
        panel,
        partial(panel.segmentsEdited, strokes),
        lambda: panel.preview.settled,
    )
    yield job("Apply, painted", panel.applyButton)
    yield job("Compare", panel.compareButton)
    yield job("Measure classes", panel.measureButton)
    yield job("Undo Apply", panel.undoButton)


COLUMNS = ("Step", "Until done (s)", "Longest freeze (s)", "Longest without a chance to cancel (s)")


def on_scan(make, data, whole_scan=True):
    """The steps run in one process, so the first to need a library or a network loads it."""
    import multispectral

    with tempfile.TemporaryDirectory() as folder:
        case = make(data, Path(folder), ending=".nii")
        if "ct" in case.names:
            multispectral.radiotherapy.write_ct_series(
                multispectral.read_volume(case.images[0]), Path(folder, "series")
            )
        groups = tumour_steps(case), effect_steps(case), tissue_steps(case, whole_scan)
        print_table(COLUMNS, ((name, *waits(*step)) for steps in groups for name, *step in steps))


def start_up(data):
    """What Slicer's start costs more with the extension. It has loaded numpy, VTK and Qt by then."""
    script = f"""
import sys, time
sys.path += {FOLDERS}
import host
app, modules = host.start(), ("MultispectralSegmentation", "SeedTumorDetect")
for name, step in (
    ("Load both modules and the effect", lambda: list(map(app.load, modules))),
    ("Open Multispectral Segmentation", lambda: app.open("MultispectralSegmentation")),
    ("Open Seed Tumor Detect", lambda: app.open("SeedTumorDetect")),
):
    start = time.perf_counter()
    step()
    print(name, round(time.perf_counter() - start, 3), sep="|")
"""
    lines = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    print_table(("Step", "Seconds"), (line.split("|") for line in lines.splitlines()))


if __name__ == "__main__":
    run_parts(
        __doc__,
        start=start_up,
        slice=partial(on_scan, sized_scans.one_slice),
        head=partial(on_scan, sized_scans.head),
        ct=partial(on_scan, sized_scans.body_ct, whole_scan=False),
        voxels=same_voxels,
    )
