"""What both panels inherit, tried on a small panel of its own."""

import logging
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleLogic

import multispectral
from host import user
from host.scenes import add_volume
from multispectral import InputError, Volume
from multispectral.settings.base import Settings, option
from MultispectralSlicer.samples import loadHeadPhantom
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.jobs import JobRunner
from MultispectralSlicer.ui.liveJob import LiveJob
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import ChannelPicker, SegmentPicker


@dataclass(frozen=True, kw_only=True)
class ToySettings(Settings):
    method: str = option("one", "which", words=("one", "two"))
    count: int | str = option(3, "how many", words=("auto",), number=int, bounds=(2, 9))
    size: float | None = option(None, "how large", number=float, bounds=(0, 50), methods=("two",))
    flag: bool = option(False, "whether")
    names: tuple[str, ...] = option((), "which ones", many=True)


class Toy(ScriptedLoadableModule):
    pass


class ToyLogic(ScriptedLoadableModuleLogic):
    pass


class ToyWidget(Panel):
    logicClass = ToyLogic

    def build(self, layout):
        labels = {name: name for name in ToySettings.options()}
        self.channels = self.follow(ChannelPicker(self.store))
        self.mask = self.follow(SegmentPicker(self.store, "Mask", "None", ""))
        self.form = self.follow(SettingsForm(self.store, ToySettings, labels, self.jobs.attempt))
        for part in (self.channels, self.mask, self.form, self.jobs):
            layout.addWidget(part.widget)


@pytest.fixture
def panel(app, monkeypatch):
    monkeypatch.setitem(sys.modules, "Toy", sys.modules[__name__])
    return app.open("Toy")


def pick(panel, *names):
    nodes = [add_volume(Volume.from_array(np.ones((2, 3, 4))), name) for name in names]
    for index, node in enumerate(nodes):
        user.choose(panel.channels.selectors[index], node)
    return nodes


def chosen(panel):
    return [(node.GetName(), role) for node, role in panel.store.channels()]


def test_roles_are_guessed_and_can_be_changed(panel):
    pick(panel, "AX T1 post", "scan")
    assert chosen(panel) == [("AX T1 post", "t1c"), ("scan", None)]
    user.choose(panel.channels.roles[1].widget, "ADC")
    user.choose(panel.channels.selectors[0], None)
    assert chosen(panel) == [("scan", "adc")]


def test_deleting_a_volume_neither_shifts_roles_nor_picks_another(panel):
    nodes = pick(panel, "t1", "t2", "flair")
    slicer.mrmlScene.RemoveNode(nodes[1])
    assert chosen(panel) == [("t1", "t1"), ("flair", "flair")]
    assert [selector.currentNode() for selector in panel.channels.selectors[:3]] == [nodes[0], nodes[2], None]


def test_choices_survive_saving_and_go_with_the_scene(app, panel):
    sample = loadHeadPhantom(6)
    panel.store.setChannels(sample.channels[::-1])
    user.choose(panel.mask.widget, "Brain (Head phantom mask)")
    fields = panel.form.fields
    assert not fields["size"].widget.visible
    user.choose(fields["method"].choice.widget, "Two")
    user.choose(fields["size"].choice.widget, "Set to")
    user.enter(fields["size"].number, 12.5)
    user.choose(fields["count"].choice.widget, "Auto")
    user.click(fields["flag"].check)
    user.enter(fields["names"].text, 'a|"b", <u>')
    before = chosen(panel)
    app.reopen_scene()
    expected = ToySettings(method="two", size=12.5, count="auto", flag=True, names=('a|"b"', "<u>"))
    assert panel.store.settings(ToySettings) == expected
    assert chosen(panel) == before
    assert panel.channels.selectors[0].currentNode().GetName() == before[0][0]
    assert (panel.mask.widget.currentText, fields["size"].number.value) == ("Brain (Head phantom mask)", 12.5)
    slicer.mrmlScene.Clear(0)
    assert (chosen(panel), fields["method"].choice.widget.currentText) == ([], "One")


def test_a_deleted_segment_is_no_longer_chosen(panel):
    sample = loadHeadPhantom(6)
    user.choose(panel.mask.widget, "Brain (Head phantom mask)")
    sample.brain.RemoveSegment("Brain")
    assert (panel.store.segment("Mask"), panel.mask.widget.currentText) == (None, "None")


def test_a_scene_of_a_later_release_is_left_alone(panel):
    panel.store.parameterNode().SetParameter("FormatVersion", "99")
    assert "later release" in panel.problemLabel.text
    assert not panel.body.enabled


def test_a_stored_choice_that_this_release_lacks_is_named(panel):
    panel.store.setValue("ToySettings", {"method": "three"})
    assert "three" in panel.problemLabel.text and not panel.body.enabled
    slicer.mrmlScene.Clear(0)
    assert panel.body.enabled


def test_a_shadowing_copy_of_the_core_is_reported(app, monkeypatch):
    monkeypatch.setitem(sys.modules, "Toy", sys.modules[__name__])
    monkeypatch.setattr(multispectral, "__version__", "0.0.1")
    assert "version 0.0.1 in" in app.open("Toy").problemLabel.text


class Gate:
    """A task that reports progress until it is let through."""

    def __init__(self, *nodes):
        self.open, self.ended, self.finished = threading.Event(), threading.Event(), []
        self.task = Task(self.compute, self.finished.append, nodes)

    def compute(self, progress):
        try:
            while not self.open.wait(0.005):
                progress(0.4, "Working")
            return threading.current_thread()
        finally:
            self.ended.set()


def started(panel, *nodes):
    gate = Gate(*nodes)
    panel.jobs.start(lambda: gate.task)
    user.wait_until(lambda: panel.jobs.progressBar.value == 40)
    return gate


def test_a_job_runs_on_another_thread_and_shows_progress(panel):
    gate = started(panel)
    assert panel.jobs.progressBar.text == "Working 40%"
    gate.open.set()
    user.wait(panel)
    assert len(gate.finished) == 1 and gate.finished[0] is not threading.main_thread()
    assert not panel.jobs.progressBar.visible


@pytest.mark.parametrize("how", ["cancel", "delete", "close", "unload"])
def test_a_stopped_job_frees_the_panel_at_once_and_writes_nothing(panel, how):
    (node,) = pick(panel, "t1")
    gate = started(panel, node)
    {
        "cancel": lambda: user.click(panel.jobs.cancelButton),
        "delete": lambda: slicer.mrmlScene.RemoveNode(node),
        "close": lambda: slicer.mrmlScene.Clear(0),
        "unload": panel.cleanup,
    }[how]()
    assert not panel.jobs.running
    user.wait_until(gate.ended.is_set)
    following = Gate()
    following.open.set()
    panel.jobs.start(lambda: following.task)
    user.wait(panel)
    assert (len(gate.finished), len(following.finished)) == (0, 1)


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (InputError("<b>T1</b> is empty."), "<b>T1</b> is empty."),
        (MemoryError(), "memory"),
        (KeyError(7), "7"),
    ],
)
def test_a_failure_is_shown_in_the_panel(panel, caplog, error, shown):
    def fail(progress):
        raise error

    panel.jobs.start(lambda: Task(fail, pytest.fail))
    user.wait(panel)
    assert shown in panel.jobs.message.text and panel.jobs.message.visible
    assert bool(caplog.records) == isinstance(error, KeyError)
    caplog.clear()


def test_slicer_draws_the_phantom_and_its_segments_in_place(app):
    sample = loadHeadPhantom(3)
    sample.truth.SetDisplayVisibility(True)
    sample.truth.GetDisplayNode().SetOpacity2DFill(1)
    picture = app.views.render("Red", (-30, -44, 18), (100, 100), field_mm=60)
    color = sample.truth.GetSegmentation().GetSegment("Cyst").GetColor()
    assert picture.getpixel((50, 50)) == pytest.approx([255 * part for part in color], abs=2)


def test_what_a_job_logs_reaches_slicers_handlers_on_the_main_thread_only(monkeypatch, caplog):
    def compute(progress):
        logging.getLogger("library").info("Chatter")
        logging.getLogger("library").warning("A doubt")

    heard, handler = [], logging.Handler()
    handler.emit = lambda record: heard.append((record.getMessage(), threading.current_thread()))
    monkeypatch.setattr(logging.root, "handlers", [handler])
    caplog.set_level(logging.DEBUG)
    jobs = JobRunner(lambda: None)
    jobs.start(lambda: Task(compute, lambda result: result))
    user.wait_until(lambda: not jobs.running)
    assert heard == [("A doubt", threading.main_thread())]
    assert not handler.filters


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_stopped_job_leaves_the_log_handlers_as_it_found_them(monkeypatch, how):
    heard, handler, own = [], logging.Handler(), logging.Filter()
    handler.emit = lambda record: heard.append(record.getMessage())
    handler.addFilter(own)
    monkeypatch.setattr(logging.root, "handlers", [handler])
    jobs, gate = JobRunner(lambda: None), Gate()
    jobs.start(lambda: gate.task)
    user.wait_until(lambda: jobs.progressBar.value == 40)
    logging.warning("From the main thread")
    assert heard == ["From the main thread"]
    getattr(jobs, how)()
    user.wait_until(lambda: handler.filters == [own])
    jobs.close()


def test_a_live_job_runs_once_for_several_changes_and_waits_for_another_job(panel):
    inputs, runs = [0], []
    live = LiveJob(panel.jobs, "live", lambda: inputs[0], lambda: runs.append(inputs[0]), delayMs=0)
    live.requestIfChanged()
    assert not live.busy
    for inputs[0] in (1, 2, 3):
        live.requestIfChanged()
    gate = started(panel)
    assert live.busy and not runs
    gate.open.set()
    user.wait_until(lambda: not live.busy)
    assert (runs, len(gate.finished)) == ([3], 1)
