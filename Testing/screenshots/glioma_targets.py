"""Follow the glioma tutorial on the phantom, and write its pictures to docs/images.

Given a folder, it writes them there, with every other state of the panel and the effect.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / folder) for folder in ("Testing", "MultispectralSegmentation", "SeedTumorDetect")]
TUMOUR, BOX = (32, 18, 18), [(2, -14, 18), (60, 50, 18)]
TUTORIAL = ("effect", "panel", "targets")


def main(folder=None):
    import host

    app = host.start()
    import slicer

    from host import scenes, user
    from host.mouse import Mouse

    panel = app.open("SeedTumorDetect")
    sections = (panel.outline, panel.advanced, panel.measure, panel.align, panel.targets, panel.export)

    def save(name, *opened, shown=panel):
        for section in sections:
            section.form.parentWidget().collapsed = section not in opened
        if folder or name in TUTORIAL:
            path = Path(folder or ROOT / "docs" / "images") / f"glioma-{name}.png"
            user.screenshot(shown, TUMOUR).quantize(dither=0).save(path, optimize=True)

    def mark(owner, *points, **keys):
        with Mouse() as mouse:
            mouse.drag(*points, **keys)
        user.wait(owner)

    def press(button):
        user.click(button)
        user.wait(panel)

    save("empty", *sections)
    press(panel.sampleButton)
    save("ready", panel.outline)

    slicer.util.selectModule("SegmentEditor")
    app.editor.setSegmentationNode(
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Segmentation")
    )
    app.editor.setSourceVolumeNode(slicer.util.getNode("Head phantom t1c"))
    app.editor.setActiveEffectByName("Outline lesion")
    effect = app.editor.activeEffect().self().options
    mark(effect, (-25, 30, 30))
    save("effect-nothing", shown=app.editor)
    mark(effect, *BOX)
    save("effect", shown=app.editor)
    app.editor.setActiveEffectByName("")

    panel.enter()
    user.wait(panel)
    press(panel.targets.updateButton)
    panel.export.series.currentPath = "HeadPhantomCT"
    panel.export.file.currentPath = "rtstruct.dcm"
    app.editor.segmentationNode().SetDisplayVisibility(False)
    slicer.util.setSliceViewerLayers(background=panel.store.node("Planning"))
    save("targets", panel.targets, panel.export)

    for key in ("Targets", "Anatomy"):
        panel.store.node(key).SetDisplayVisibility(False)
    slicer.util.setSliceViewerLayers(background=slicer.util.getNode("Head phantom t1c"))
    user.choose(panel.outline.target.widget, "Enhancing tumour, necrosis and oedema")
    mark(panel, TUMOUR)
    user.click(panel.measure.separately)
    press(panel.measure.measureButton)
    save("panel", panel.outline, panel.measure)

    if folder:
        press(panel.advanced.limit.check)
        user.click(panel.outline.tools.buttons["lasso"])
        with Mouse() as mouse:
            mouse.drag((30, 44, 18), (44, 40, 18), (48, 52, 18), (32, 56, 18), control=True)
        user.wait_until(lambda: panel.jobs.running)
        save("working", panel.outline)
        user.wait(panel)
        user.choose(panel.advanced.settings.fields["method"].choice.widget, "Fuzzy c-means and regions")
        user.wait(panel)
        save("advanced", panel.outline, panel.advanced)
        scenes.file_under_patient([channel.node for channel in panel.store.channels()], "A", frame="1")
        scenes.file_under_patient([panel.store.node("Planning")], "B", frame="2")
        user.choose(panel.targets.barriers.choices[0].widget, "Falx (Head phantom barriers)")
        press(panel.targets.updateButton)
        save("two-patients", panel.align, panel.targets, panel.export)
    app.reset()


if __name__ == "__main__":
    main(*sys.argv[1:])
