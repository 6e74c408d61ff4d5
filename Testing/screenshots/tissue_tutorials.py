"""Follow the tissue-volume and stroke tutorials on the phantoms, and write their pictures to docs/images."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / folder) for folder in ("Testing", "MultispectralSegmentation")]
TUMOUR = (32, 18, 18)


def save(picture, name):
    picture.save(ROOT / "docs" / "images" / name, optimize=True)


def fold(control, collapsed):
    while not hasattr(control, "collapsed"):
        control = control.parentWidget()
    control.collapsed = collapsed


def tissue_volumes(app):
    import slicer

    from host import user

    panel = app.open("MultispectralSegmentation")
    user.click(panel.headButton)
    user.click(panel.applyButton)
    user.wait(panel)
    slicer.util.setSliceViewerLayers(background=panel.store.channels()[1].node)
    save(user.screenshot(panel, TUMOUR), "tissues-clustered.png")

    user.choose(panel.method.source.widget, "Painted segments")
    user.click(panel.method.paintButton)
    user.click(panel.extras.fields["uncertainty"].check)
    user.click(panel.preview.box)
    user.wait_until(lambda: panel.preview.settled)
    fold(panel.results.view, True)
    fold(panel.textureButton, False)
    save(user.screenshot(panel, TUMOUR), "tissues-preview.png")

    user.click(panel.extras.fields["uncertainty"].check)
    user.click(panel.applyButton)
    user.wait(panel)
    user.select(panel.classes.tree, panel.classes.items[5], panel.classes.items[6])
    user.click(panel.classes.groupButton)
    user.wait(panel)
    user.select(panel.classes.tree, panel.classes.items[panel.workspace.classes.last_label])
    user.enter(panel.classes.editor.name, "Tumour core")
    panel.store.node("Training").SetDisplayVisibility(False)
    for control in (panel.headButton, panel.method.source.widget, panel.textureButton):
        fold(control, True)
    fold(panel.results.view, False)
    save(user.screenshot(panel, TUMOUR), "tissues-classes.png")
    app.reset()


def stroke_mismatch(app):
    from host import user, views
    from multispectral.phantom import make_stroke_phantom

    panel = app.open("MultispectralSegmentation")
    user.click(panel.strokeButton)
    user.enter(panel.method.cluster.fields["classes"].number, 5)
    user.click(panel.applyButton)
    user.wait(panel)
    slowest = sorted(panel.workspace.classes.leaves, key=lambda leaf: -leaf.description.mean[1])
    for leaf, name in zip(slowest, ("Infarct core", "Penumbra"), strict=False):
        user.select(panel.classes.tree, panel.classes.items[leaf.label])
        user.enter(panel.classes.editor.name, name)
    fold(panel.classes.saveButton, True)
    chart = panel.workspace.output.plots["Scatter"]
    scatter = [lambda size: views.render_chart(chart, size)]
    save(user.screenshot(panel, make_stroke_phantom().seed, ["Red"], extra=scatter), "stroke-mismatch.png")
    app.reset()


if __name__ == "__main__":
    import host

    tissue_volumes(host.start())
    stroke_mismatch(host.start())
