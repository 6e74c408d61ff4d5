"""The Multispectral Segmentation panel, by clicking."""

import gc
import sys
import threading
import weakref

import numpy as np
import pytest
import qt
import slicer
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtTest import QTest

import multispectral
from host import pythonqt, user, widgets
from host.scenes import (
    add_grid_transform,
    add_linear_transform,
    add_volume,
    file_under_patient,
    labels_of,
    paint,
    scene_state,
    segment_names,
)
from multispectral import ClassifySettings, ClusterSettings
from multispectral.phantom import Tissue, make_phantom
from multispectral.tissue.classes import Gaussian, Samples, read_classes
from MultispectralSegmentationLib.panel import widget
from MultispectralSlicer.samples import loadPhantom

PHANTOM = make_phantom((6, 4, 4))
LISTED = "The class list, saved or edited"


@pytest.fixture
def empty(app, monkeypatch):
    monkeypatch.setattr(widget, "loadHeadPhantom", lambda: loadPhantom(PHANTOM, "Head"))
    return app.open("MultispectralSegmentation")


@pytest.fixture
def panel(empty):
    empty.store.setSettings(ClusterSettings(method="kmeans", classes=4, bias="off", context="off"))
    empty.store.setSettings(ClassifySettings(bias="off"))
    user.click(empty.headButton)
    return empty


@pytest.fixture
def clustered(panel):
    press(panel, panel.applyButton)
    return panel


@pytest.fixture
def painting(panel):
    user.choose(panel.method.source.widget, "Painted segments")
    return panel


def press(panel, button):
    user.click(button)
    user.wait(panel)


def select(panel, *labels):
    user.select(panel.classes.tree, *(panel.classes.items[label] for label in labels))


def labels(panel):
    return slicer.util.arrayFromVolume(panel.workspace.output.labelmap).copy()


def shown(panel):
    return segment_names(panel.store.node("Output"))


def windows():
    return {window for window in QtWidgets.QApplication.topLevelWidgets() if window.isVisible()}


def test_two_clicks_give_the_cores_result(empty):
    assert not empty.applyButton.enabled and empty.reason.text == "Select at least one volume."
    before = windows()
    user.click(empty.headButton)
    press(empty, empty.applyButton)
    expected = multispectral.cluster(PHANTOM.images, mask=PHANTOM.brain)
    assert np.array_equal(labels(empty), expected.segmentation.labels.array)
    assert empty.results.view.mrmlTableNode().GetNumberOfRows() == 6
    assert not empty.reason.visible
    assert windows() <= before


def test_each_method_shows_only_its_own_settings_and_none_is_missing(panel):
    form, fields = panel.method.cluster.fields, panel.method.clusterAdvanced.fields
    assert {*form, *fields, "group", "prior", "same_patient"} == ClusterSettings.options().keys()
    user.choose(form["method"].choice.widget, "Fuzzy c-means")
    user.enter(fields["fuzziness"].number, 1.5)
    assert not fields["momentum"].widget.visible and not panel.method.paintButton.visible
    assert (panel.store.settings(ClusterSettings).method, fields["fuzziness"].number.value) == ("fcm", 1.5)
    user.choose(panel.method.source.widget, LISTED)
    assert not fields["fuzziness"].widget.visible and "no classes yet" in panel.reason.text


@pytest.mark.parametrize("how", ["cancel", "refusal"])
def test_a_cancelled_or_failed_run_leaves_the_scene_as_it_was(clustered, how):
    if how == "refusal":
        user.enter(clustered.method.clusterAdvanced.fields["features"].text, "sparkle")
    before, classes = scene_state(), clustered.workspace.classes
    user.click(clustered.applyButton)
    assert not clustered.applyButton.enabled
    if how == "cancel":
        user.click(clustered.jobs.cancelButton)
        assert clustered.applyButton.enabled
    user.wait(clustered)
    assert ("Cancelled" if how == "cancel" else "sparkle") in clustered.jobs.message.text
    assert scene_state() == before and clustered.workspace.classes is classes


@pytest.mark.parametrize("gone", ["Head t2", "Head mask", "Head t1 classes", "everything"])
def test_deleting_a_node_or_closing_the_scene_during_a_run_is_safe(clustered, gone):
    user.click(clustered.applyButton)
    slicer.mrmlScene.Clear(0) if gone == "everything" else slicer.mrmlScene.RemoveNode(
        slicer.util.getNode(gone)
    )
    assert not clustered.jobs.running
    if gone == "everything":
        assert not clustered.undoButton.enabled and not clustered.classes.items
        user.click(clustered.headButton)
    press(clustered, clustered.applyButton)
    assert clustered.jobs.message.text == "" and labels(clustered).any()


def test_undo_takes_back_an_apply(clustered):
    first = labels(clustered)
    user.enter(clustered.method.cluster.fields["classes"].number, 3)
    press(clustered, clustered.applyButton)
    assert len(shown(clustered)) == 3
    user.click(clustered.undoButton)
    assert np.array_equal(labels(clustered), first)
    assert len(shown(clustered)) == len(clustered.classes.items) == 4


def test_undo_of_the_first_apply_leaves_nothing_behind(panel):
    before = scene_state().keys()
    press(panel, panel.applyButton)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    assert hierarchy.GetNumberOfItemChildren(hierarchy.GetItemByName("Head t1 classes details")) > 5
    user.click(panel.undoButton)
    assert scene_state().keys() == before and not hierarchy.GetItemByName("Head t1 classes details")
    assert not panel.undoButton.enabled and not panel.classes.items


def test_grouping_and_ungrouping_need_no_new_fit(clustered, monkeypatch):
    monkeypatch.setattr(multispectral, "cluster", None, raising=False)
    first = labels(clustered)
    select(clustered, 3, 4)
    press(clustered, clustered.classes.groupButton)
    assert shown(clustered) == ["Class 1", "Class 2", "Class 3 + Class 4"]
    assert (labels(clustered)[first >= 3] == 5).all()
    select(clustered, 5)
    press(clustered, clustered.classes.ungroupButton)
    assert np.array_equal(labels(clustered), first)
    user.click(clustered.undoButton)
    assert len(shown(clustered)) == 3


def test_after_reopening_a_group_waits_for_apply_and_then_has_the_same_voxels(app, clustered):
    select(clustered, 3, 4)
    press(clustered, clustered.classes.groupButton)
    expected = labels(clustered)
    user.click(clustered.undoButton)
    app.reopen_scene()
    select(clustered, 3, 4)
    press(clustered, clustered.classes.groupButton)
    assert "Press Apply" in clustered.reason.text
    press(clustered, clustered.applyButton)
    assert np.array_equal(labels(clustered) > 2, expected > 2) and len(shown(clustered)) == 3


def test_a_higher_prior_grows_a_class_and_removing_one_gives_its_voxels_away(clustered):
    first = labels(clustered)
    select(clustered, 3)
    user.enter(clustered.classes.editor.prior, 0.95)
    user.wait(clustered)
    assert (labels(clustered) == 3).sum() > (first == 3).sum()
    press(clustered, clustered.classes.removeButton)
    assert np.unique(labels(clustered)[first > 0]).tolist() == [1, 2, 4]


@pytest.mark.parametrize("reopened", [False, True])
def test_names_and_colours_reach_segments_table_and_plot(app, clustered, reopened):
    if reopened:
        app.reopen_scene()
    select(clustered, 2)
    user.enter(clustered.classes.editor.name, "<b>Fluid")
    with user.answering("QColorDialog", "getColor", qt.QColor(255, 0, 255)):
        user.click(clustered.classes.editor.colorButton)
    output = clustered.workspace.output
    segment = output.segmentation.GetSegmentation().GetSegment("Class_2")
    series = output.plots["Scatter"].GetNthPlotSeriesNode(1)
    for styled in (segment, series):
        assert (styled.GetName(), styled.GetColor()) == ("<b>Fluid", (1, 0, 1))
    assert output.tables["Volumes"].GetCellText(1, 1) == "<b>Fluid"
    press(clustered, clustered.applyButton)
    assert shown(clustered) == ["Class 1", "<b>Fluid", "Class 3", "Class 4"]
    user.enter(clustered.method.cluster.fields["classes"].number, 3)
    press(clustered, clustered.applyButton)
    assert shown(clustered) == ["Class 1", "Class 2", "Class 3"]
    user.click(clustered.undoButton)
    assert shown(clustered)[1] == "<b>Fluid"


def test_renaming_a_class_leaves_another_result_alone(clustered):
    other = clustered.logic.cluster(clustered.store.channels(), clustered.store.settings(ClusterSettings))
    user.choose(clustered.output.widget, other.segmentation)
    select(clustered, 2)
    user.enter(clustered.classes.editor.name, "Fluid")
    assert "Fluid" not in segment_names(other.segmentation)


def test_a_typed_mean_takes_effect_at_apply_and_a_bad_number_is_refused(clustered):
    editor = clustered.classes.editor
    select(clustered, 2)
    for bad, message in (("many", "not a number"), ("-5", "covariance is impossible")):
        user.enter_cell(editor.numbers, 1, 0, bad)
        assert message in clustered.jobs.message.text and editor.numbers.item(1, 0).text() != bad
    before = clustered.workspace.classes[2].description.covariance
    user.enter_cell(editor.numbers, 1, 0, before[0, 0] / 4)
    user.enter_cell(editor.numbers, 2, 2, before[1, 2] * 0.999)
    after = clustered.workspace.classes[2].description.covariance
    assert (after[3, 0], after[2, 1]) == pytest.approx((before[3, 0] / 2, before[2, 1] * 0.999))
    user.enter_cell(editor.numbers, 0, 0, 90000)
    assert "Press Apply" in clustered.reason.text and clustered.method.source.widget.currentText == LISTED
    press(clustered, clustered.applyButton)
    assert np.unique(labels(clustered)).tolist() == [0, 1, 3, 4]


def test_classes_can_be_converted_and_typed_in_from_nothing(panel):
    for _ in range(2):
        press(panel, panel.classes.addButton)
    user.enter_cell(panel.classes.editor.numbers, 0, 2, float(PHANTOM.images[2].array.max()) / 2)
    user.click(panel.classes.convertButton)
    assert [type(leaf.description) for leaf in panel.workspace.classes.leaves] == [Gaussian, Samples]
    press(panel, panel.applyButton)
    bright, t2 = labels(panel) == 2, PHANTOM.images[2].array
    assert t2[bright].mean() > t2[labels(panel) == 1].mean()


def test_saved_classes_segment_another_scan_and_can_be_pooled(clustered, tmp_path):
    first, path = labels(clustered), tmp_path / "classes.json"
    with user.answering("QFileDialog", "getSaveFileName", path):
        user.click(clustered.classes.saveButton)
    assert read_classes(path).channels.names == ["t1", "t1c", "t2", "flair"]
    slicer.mrmlScene.Clear(0)
    user.click(clustered.headButton)
    for node, _role in clustered.store.channels():
        slicer.util.arrayFromVolume(node)[:] *= 3
    with user.answering("QFileDialog", "getOpenFileName", path):
        user.click(clustered.classes.loadButton)
        user.click(clustered.classes.poolButton)
    assert clustered.workspace.classes.subjects == 2
    press(clustered, clustered.applyButton)
    assert (labels(clustered) == first)[first > 0].mean() > 0.8


def test_a_broken_class_file_is_named_and_loses_nothing(clustered, tmp_path):
    (tmp_path / "broken.json").write_text("{")
    with user.answering("QFileDialog", "getOpenFileName", tmp_path / "broken.json"):
        user.click(clustered.classes.loadButton)
    assert "broken.json" in clustered.jobs.message.text and len(clustered.classes.items) == 4


def test_settings_classes_and_figures_survive_reopening(app, clustered):
    user.choose(clustered.results.up.widget, "flair")
    means = [leaf.description.mean for leaf in clustered.workspace.classes.leaves]
    app.reopen_scene()
    assert np.array_equal([leaf.description.mean for leaf in clustered.workspace.classes.leaves], means)
    assert clustered.method.cluster.fields["method"].choice.widget.currentText == "k-means"
    assert clustered.results.up.widget.currentText == "flair"
    user.choose(clustered.results.across.widget, "t2")
    chart = slicer.mrmlScene.GetNodeByID(app.logic.GetSelectionNode().GetActivePlotChartID())
    series = chart.GetNthPlotSeriesNode(0)
    assert (series.GetXColumnName(), series.GetYColumnName()) == ("t2 of class 1", "flair of class 1")
    assert series.GetTableNode().GetColumnIndex("t2 of class 1") >= 0


def test_comparing_clusters_pairs_them_by_overlap(clustered):
    press(clustered, clustered.compareButton)
    table = clustered.results.view.mrmlTableNode()
    assert np.nanmax(slicer.util.arrayFromTableColumn(table, "Dice")) > 0.8


def test_paint_opens_segment_editor_on_a_new_segmentation(app, painting):
    user.choose(painting.method.training.widget, None)
    assert not painting.applyButton.enabled and "Press Paint" in painting.reason.text
    flair = slicer.util.getNode("Head flair")
    slicer.util.setSliceViewerLayers(background=flair)
    user.click(painting.method.paintButton)
    slicer.util.selectModule.assert_called_once_with("SegmentEditor")
    assert app.editor.segmentationNode() is painting.store.node("Training")
    composite = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    assert composite.GetBackgroundVolumeID() == flair.GetID()


def previewed(panel):
    user.wait_until(lambda: panel.preview.settled)
    return labels_of(panel.preview.nodes.segmentation, slicer.util.getNode("Head t1"))


def test_the_preview_follows_the_brush_and_apply_keeps_its_voxels(app, painting):
    volume, strokes = slicer.util.getNode("Head t1"), painting.store.node("Training")
    cyst = PHANTOM.mask(Tissue.CYST).array
    strokes.RemoveSegment("Cyst")
    user.click(painting.extras.fields["uncertainty"].check)
    user.click(painting.preview.box)
    count = previewed(painting).max()
    painting.parent.hide()  # the user is in Segment Editor
    id = strokes.GetSegmentation().AddEmptySegment("New", "Cyst")
    assert previewed(painting).max() == count
    stroke = np.zeros_like(cyst)
    stroke[np.argmax(cyst.sum(axis=(1, 2)))] = True
    paint(strokes, id, stroke & cyst, volume)
    preview = previewed(painting)
    assert (preview[cyst] == count + 1).mean() > 0.8
    composite = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    assert composite.GetForegroundVolumeID() == painting.preview.nodes.uncertainty.GetID()
    painting.parent.show()
    press(painting, painting.applyButton)
    assert np.array_equal(labels_of(painting.store.node("Output"), volume), preview)
    assert not slicer.util.getNodes("Preview*") and not painting.preview.box.checked


def test_the_preview_notices_changed_voxels_and_is_not_saved(app, painting):
    painting.store.changeSettings(ClassifySettings, align="off")  # or a head back to front is refused
    user.click(painting.preview.box)
    first = previewed(painting)
    flair = slicer.util.getNode("Head flair")
    slicer.util.updateVolumeFromArray(flair, slicer.util.arrayFromVolume(flair)[:, ::-1].copy())
    user.choose(painting.method.classify.fields["method"].choice.widget, "Gaussian Bayes")
    user.choose(painting.method.classify.fields["method"].choice.widget, "Auto")
    painting.store.node("Training").GetSegmentation().GetSegment("CSF").SetName("Fluid")
    assert not np.array_equal(previewed(painting), first)
    app.reopen_scene()
    assert not slicer.util.getNodes("Preview*")


def test_classes_follow_their_segments_and_keep_labels_and_groups(painting):
    press(painting, painting.applyButton)
    select(painting, Tissue.ENHANCING_TUMOUR, Tissue.NECROSIS)
    press(painting, painting.classes.groupButton)
    group = painting.workspace.classes.last_label
    strokes = painting.store.node("Training").GetSegmentation()
    strokes.SeparateSegmentLabelmap("Oedema")  # as painting with overlap does; its value becomes 1
    strokes.GetSegment("Oedema").SetName("Swelling")
    strokes.RemoveSegment("CSF")
    press(painting, painting.applyButton)
    classes = painting.workspace.classes
    assert classes[Tissue.OEDEMA].name == "Swelling" and len(classes[group].leaves) == 2
    assert "CSF" not in shown(painting)
    assert (labels(painting)[PHANTOM.mask(Tissue.OEDEMA).array] == Tissue.OEDEMA).mean() > 0.7


def test_the_reach_is_shown_and_can_be_changed(painting):
    press(painting, painting.applyButton)
    assert painting.classes.items[Tissue.OEDEMA].text(4) == "Near strokes (auto)"
    select(painting, Tissue.OEDEMA)
    user.choose(painting.classes.editor.reach.widget, "Everywhere")
    press(painting, painting.applyButton)
    assert painting.workspace.chosenReaches()[Tissue.OEDEMA] == "everywhere"
    assert painting.classes.items[Tissue.OEDEMA].text(4) == "Everywhere"


def test_the_chosen_reach_needs_no_table_and_survives_reopening(app, painting):
    press(painting, painting.applyButton)
    slicer.mrmlScene.RemoveNode(painting.workspace.output.tables["Classes"])
    app.reopen_scene()
    assert painting.classes.items[Tissue.OEDEMA].text(4) == "Near strokes (auto)"


def test_strokes_do_not_mix_with_an_earlier_clustering(clustered):
    user.choose(clustered.method.source.widget, "Painted segments")
    press(clustered, clustered.applyButton)
    assert set(shown(clustered)) <= set(segment_names(clustered.store.node("Training")))


def test_texture_maps_show_their_ranking(painting):
    painting.store.setChannels(painting.store.channels()[3:])
    press(painting, painting.textureButton)
    assert len(slicer.util.getNodes("Texture *flair")) == 2
    assert "KLD ranking" in painting.results.table.widget.currentText


def test_scikit_learn_is_asked_for_only_when_needed(painting, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    slicer.packaging.pip_ensure.side_effect = RuntimeError("declined")
    user.click(painting.method.classifyAdvanced.fields["cross_validate"].check)
    press(painting, painting.applyButton)
    assert "Confusion" in painting.workspace.output.tables
    slicer.packaging.pip_ensure.assert_not_called()
    user.choose(painting.method.classify.fields["method"].choice.widget, "Random forest (scikit-learn)")
    press(painting, painting.applyButton)
    assert "needs scikit-learn, which was not installed (declined)" in painting.jobs.message.text


def test_the_phantoms_are_registered_as_sample_data(app):
    app.load("MultispectralSegmentation")
    app.samples["StrokePhantom"]()
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Stroke phantom adc")).any()
    assert "HeadPhantom" in app.samples


def move(panel, transform, harden=False):
    """The volumes and everything drawn on them, as a user does in the Transforms module."""
    for kind in ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode"):
        for node in slicer.util.getNodesByClass(kind):
            node.SetAndObserveTransformNodeID(transform.GetID())
            if harden:
                node.HardenTransform()


def on_the_scan(panel):
    return labels_of(panel.store.node("Output"), panel.store.channels()[0].node)


@pytest.mark.parametrize("harden", [False, True])
@pytest.mark.parametrize("reopened", [False, True])
def test_undo_puts_a_result_back_on_a_scan_that_has_moved_since(app, clustered, harden, reopened):
    before = on_the_scan(clustered)
    if reopened:
        app.reopen_scene()
    user.enter(clustered.method.cluster.fields["classes"].number, 3)
    press(clustered, clustered.applyButton)
    move(clustered, add_linear_transform((30, -10, 5), 10), harden)
    user.click(clustered.undoButton)
    assert np.array_equal(on_the_scan(clustered), before)


def test_grouping_follows_a_scan_whose_transform_was_hardened(clustered):
    brain = on_the_scan(clustered) > 0
    move(clustered, add_linear_transform((30, -10, 5), 10), harden=True)
    select(clustered, 1, 2)
    press(clustered, clustered.classes.groupButton)
    assert not clustered.workspace.pending
    assert np.array_equal(on_the_scan(clustered) > 0, brain)


def test_a_fit_is_not_put_on_a_scan_that_was_resampled_since(clustered):
    move(clustered, add_grid_transform((20, 0, 0)), harden=True)
    before = on_the_scan(clustered)
    select(clustered, 1, 2)
    press(clustered, clustered.classes.groupButton)
    assert clustered.workspace.pending
    assert np.array_equal(on_the_scan(clustered), before)


def test_a_deleted_preview_comes_back(painting):
    user.click(painting.preview.box)
    user.wait_until(lambda: painting.preview.settled)
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("Preview"))
    user.choose(painting.method.classify.fields["method"].choice.widget, "Gaussian Bayes")
    user.wait_until(lambda: painting.preview.settled)
    assert "Oedema" in segment_names(slicer.util.getNode("Preview"))


def test_unloading_the_module_during_a_run_is_safe(app, panel, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(multispectral, "cluster", lambda *images, **options: release.wait(60))
    user.click(panel.applyButton)
    app.reset()
    QtWidgets.QApplication.processEvents()
    release.set()
    assert not pythonqt.slot_errors


def test_a_change_of_patient_leaves_none_of_the_last_ones_choices(painting):
    press(painting, painting.applyButton)
    store, first, keys = painting.store, slicer.util.getNode("Head t1"), ("Training", "Output", "Reference")
    user.choose(painting.baseline.widget, store.node("Reference"))
    chosen, before = [store.node(key) for key in keys], labels(painting)
    user.click(painting.preview.box)
    previewed(painting)
    user.choose(painting.channels.selectors[0], add_volume(PHANTOM.images[0], "Next patient"))
    assert len(store.channels()) == 1 and not any(map(store.node, (*keys, "Mask", "Baseline")))
    assert not slicer.util.getNodes("Preview*") and not painting.undoButton.enabled
    assert chosen[1].GetDisplayVisibility()
    user.choose(painting.method.source.widget, "Automatic clustering")
    press(painting, painting.applyButton)
    assert store.node("Output") not in chosen
    user.choose(painting.channels.selectors[0], first)
    select(painting, 1)
    user.enter(painting.classes.editor.name, "The other patient's class")
    assert [store.node(key) for key in keys] == chosen and "CSF" in shown(painting)
    assert np.array_equal(labels(painting), before)


def test_two_patients_volumes_need_the_users_word(panel):
    volumes = [channel.node for channel in panel.store.channels()]
    file_under_patient(volumes[:1], "A")
    file_under_patient(volumes[1:], "B")
    press(panel, panel.applyButton)
    assert panel.store.node("Output") is None and "patient" in panel.jobs.message.text
    user.click(panel.samePatient.check)
    press(panel, panel.applyButton)
    assert labels(panel).any()


def test_a_scene_saved_during_the_preview_shows_its_result(app, painting, tmp_path):
    press(painting, painting.applyButton)
    user.click(painting.preview.box)
    previewed(painting)
    path = str(tmp_path / "scene.mrb")
    assert slicer.mrmlScene.WriteToMRB(path)
    assert not painting.store.node("Output").GetDisplayVisibility()
    app.reset()  # the scene is opened without the panel
    assert slicer.mrmlScene.ReadFromMRB(path)
    assert slicer.util.getNode("Head t1 classes").GetDisplayVisibility()


def test_a_prior_can_be_stepped_while_the_result_catches_up_and_no_click_is_lost(clustered):
    select(clustered, 2)
    box = pythonqt.unwrap(clustered.classes.editor.prior)
    box.setFocus()
    for _ in range(3):
        QTest.keyClick(box, QtCore.Qt.Key_Up)
        assert clustered.jobs.running and box.isEnabled() and box.window().focusWidget() is box
    select(clustered, 3)
    user.enter(clustered.classes.editor.name, "Third")
    user.click(clustered.compareButton)
    user.wait(clustered)
    assert clustered.workspace.classes[2].prior == pytest.approx(0.03) and "Third" in shown(clustered)
    assert "Dice" in [clustered.results.view.mrmlTableNode().GetColumnName(index) for index in range(6)]


def drag(panel, label, onto, height=0.5):
    """Let go over this share of an entry's height. The offscreen platform cannot run the drag itself."""
    select(panel, label)
    tree = pythonqt.unwrap(panel.classes.tree)
    box = tree.visualItemRect(pythonqt.unwrap(panel.classes.items[onto]))
    place, data = QtCore.QPointF(box.center().x(), box.top() + height * box.height()), QtCore.QMimeData()
    event = QtGui.QDropEvent(place, QtCore.Qt.MoveAction, data, QtCore.Qt.LeftButton, QtCore.Qt.NoModifier)
    tree.dropEvent(event)
    user.wait(panel)
    assert tree.dragEnabled() and tree.acceptDrops() and not event.isAccepted()


@pytest.mark.filterwarnings("ignore:.*QDropEvent.pos")  # Qt 5 has nothing else
def test_classes_are_grouped_and_parted_by_dragging(clustered):
    before = labels(clustered)
    drag(clustered, 3, 1)
    drag(clustered, 4, 5)
    assert np.mean((labels(clustered) == 5)[np.isin(before, (1, 3, 4))]) == 1
    assert len(shown(clustered)) == 2 and clustered.classes.items[5].childCount() == 3
    drag(clustered, 3, 2, height=0.05)
    drag(clustered, 4, 2, height=0.9)
    assert np.array_equal(labels(clustered), before)


def test_the_maps_nodes_are_shown_in_their_classes_colours_and_saved(app, panel):
    user.choose(panel.method.cluster.fields["method"].choice.widget, "Self-organizing map")
    assert not panel.mapGrid.table.visible
    press(panel, panel.applyButton)
    app.reopen_scene()
    table, nodes = panel.mapGrid.table, panel.workspace.mapNodes()
    assert table.visible and (table.rowCount, table.columnCount, len(nodes)) == (5, 5, 25)
    for node in nodes:
        cell, own = table.item(node.row, node.column), panel.workspace.classes[node.label]
        assert cell.background().color().getRgbF()[:3] == pytest.approx(own.color, abs=0.01)
        assert own.name in cell.toolTip() and "flair" in cell.toolTip()


def test_each_iteration_becomes_a_labelmap(painting):
    painting.store.changeSettings(ClassifySettings, method="integrated", texture=False, iterations=2)
    user.click(painting.extras.fields["iterations"].check)
    press(painting, painting.applyButton)
    first, last = map(slicer.util.arrayFromVolume, painting.workspace.output.iterations)
    assert np.array_equal(last, labels(painting)) and not np.array_equal(first, last)


def test_measuring_gives_sizes_intensities_and_the_change(painting):
    assert not painting.measureButton.enabled
    press(painting, painting.applyButton)
    user.choose(painting.baseline.widget, painting.store.node("Reference"))
    press(painting, painting.measureButton)
    tables, oedema = painting.workspace.output.tables, shown(painting).index("Oedema")
    assert painting.results.view.mrmlTableNode() is tables["Sizes"]
    inside = labels(painting) == Tissue.OEDEMA
    volume_ml = slicer.util.arrayFromTableColumn(tables["Sizes"], "Volume (mL)")[oedema]
    assert volume_ml == pytest.approx(inside.sum() * PHANTOM.brain.grid.voxel_ml, rel=1e-4)
    mean = slicer.util.arrayFromTableColumn(tables["Intensities"], "Mean")[4 * oedema]
    assert mean == pytest.approx(PHANTOM.images[0].array[inside].mean(), rel=1e-4)
    baseline_ml = slicer.util.arrayFromTableColumn(tables["Change"], "Baseline (mL)")[oedema]
    assert baseline_ml == pytest.approx(PHANTOM.mask(Tissue.OEDEMA).array.sum() * PHANTOM.brain.grid.voxel_ml)
    user.choose(painting.baseline.widget, None)
    press(painting, painting.measureButton)
    assert "Change" not in painting.workspace.output.tables


@pytest.mark.parametrize("source", ["Automatic clustering", "Painted segments"])
def test_the_panel_fits_420_pixels_with_every_section_open(clustered, source):
    user.choose(clustered.method.source.widget, source)
    select(clustered, 1)
    whole = pythonqt.unwrap(clustered.parent)
    for box in whole.findChildren(widgets.ctkCollapsibleButton):
        box.collapsed = False
    for _ in range(3):
        QtWidgets.QApplication.processEvents()
    assert whole.minimumSizeHint().width() <= 420


def test_a_closed_panel_is_freed(app):
    panel = app.open("MultispectralSegmentation")
    panel.store.setChannels(loadPhantom(PHANTOM, "Head").channels)
    panel.store.setSettings(ClusterSettings(method="som", classes=3, bias="off"))
    press(panel, panel.applyButton)
    workspace = weakref.ref(panel.workspace)
    del panel
    app.reset()
    gc.collect()
    assert workspace() is None
