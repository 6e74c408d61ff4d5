"""The Multispectral Segmentation module and the Segment Editor effect on a BraTS case, in the test host."""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BRATS_FILES, brats_cases, print_table, run_parts, timed

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("Testing", "SeedTumorDetect")]


def load(case):
    """The case in the scene, read by Slicer's own readers: the four volumes and the strokes."""
    import host

    host.start().reset()
    import slicer

    read = slicer.modules.volumes.logic().AddArchetypeVolume
    volumes = [read(str(case / f"{stem}.nii.gz"), stem, 0) for stem in BRATS_FILES.values()]
    strokes = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(case / "strokes.nii.gz"))
    return volumes, strokes


def same_voxels(data):
    import multispectral
    from multispectral.cli import main
    from multispectral.image.resampling import resample_labels

    case = brats_cases(data)[0]
    volumes, strokes = load(case)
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


def preview(data):
    """From a change of the strokes to the redrawn preview, the panel's own delay included."""
    volumes, strokes = load(brats_cases(data)[0])
    import host
    from host import user
    from MultispectralSlicer.scene.store import Channel

    panel = host.start().open("MultispectralSegmentation")
    panel.store.setChannels([Channel.guessed(node) for node in volumes])
    panel.store.setNode("Training", strokes)
    user.choose(panel.method.source.widget, "Painted segments")

    def until_drawn(action):
        action()
        user.wait_until(lambda: panel.preview.settled)
        assert panel.preview.nodes.segmentation is not None, panel.jobs.message.text

    _, first = timed(lambda: until_drawn(lambda: user.click(panel.preview.box)))
    _, later = timed(lambda: until_drawn(lambda: panel.segmentsEdited(strokes)), repeats=5)
    print_table(("First preview (s)", "After a stroke (s)"), [(first, later)])


def effect(data):
    """From a click in Segment Editor to the written segment, and the longest that the application waits."""
    import multispectral

    case = brats_cases(data)[0]
    volumes, _ = load(case)
    import slicer

    import host
    from host import user
    from host.mouse import Mouse

    app, truth = host.start(), multispectral.read_volume(case / "seg.nii.gz")
    app.load("SeedTumorDetect")
    app.editor.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    app.editor.setSourceVolumeNode(volumes[0])
    app.editor.setActiveEffectByName("Outline lesion")
    options, voxels, rows = app.editor.activeEffect().self().options, np.argwhere(truth.array), []
    for step, voxel, removing in (("First", len(voxels) // 2, False), ("Correcting", len(voxels) // 8, True)):
        ticks = [time.perf_counter()]
        with Mouse() as mouse:
            mouse.click(truth.grid.to_ras(voxels[voxel]), control=removing)
            user.wait_until(lambda ticks=ticks: ticks.append(time.perf_counter()) or options.settled)
        rows.append((step, ticks[-1] - ticks[0], np.diff(ticks).max()))
    print_table(("Click", "Until drawn (s)", "Longest pause (s)"), rows)


if __name__ == "__main__":
    run_parts(__doc__, voxels=same_voxels, preview=preview, effect=effect)
