"""Follow the glioma tutorial on the phantom, and write its pictures to docs/images."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / folder) for folder in ("Testing", "MultispectralSegmentation", "SeedTumorDetect")]
TUMOUR = (32, 18, 18)


def main():
    import host

    app = host.start()
    import slicer

    from host import scenes, user
    from host.mouse import Mouse

    panel = app.open("SeedTumorDetect")
    sections = (panel.outline, panel.align, panel.targets, panel.export)

    def save(name, *opened):
        for section in sections:
            section.form.parentWidget().collapsed = section not in opened
        user.screenshot(panel, TUMOUR).quantize(dither=0).save(ROOT / "docs" / "images" / name, optimize=True)

    user.click(panel.sampleButton)
    user.choose(panel.outline.target.widget, "The core, without oedema")
    user.click(panel.outline.seedButton)
    with Mouse() as mouse:
        mouse.click(TUMOUR)
    user.wait_until(lambda: not panel.outline.busy)
    save("glioma-click.png", panel.outline)
    user.click(panel.outline.acceptButton)

    displaced = scenes.add_linear_transform((6, -8, 5), 6)
    for node in (*(channel.node for channel in panel.store.channels()), panel.store.node("Lesions")):
        node.SetAndObserveTransformNodeID(displaced.GetID())
    user.click(panel.align.alignButton)
    user.wait(panel)
    save("glioma-align.png", panel.align)

    user.choose(panel.targets.preset.widget, "NRG/RTOG, 14 Gy boost")
    user.click(panel.targets.updateButton)
    user.wait(panel)
    panel.export.series.currentPath = "HeadPhantomCT"
    panel.export.file.currentPath = "rtstruct.dcm"
    slicer.util.setSliceViewerLayers(foregroundOpacity=0.3)
    save("glioma-targets.png", panel.targets, panel.export)
    app.reset()


if __name__ == "__main__":
    main()
