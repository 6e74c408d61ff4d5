"""The class tree, and the buttons that change its shape."""

from collections.abc import Callable, Sequence
from pathlib import Path

import qt
from slicer.i18n import tr as _

from multispectral.tissue.classes import ClassTree, Gaussian, Group, read_classes, write_classes
from multispectral.tissue.classes.nodes import Node
from MultispectralSlicer.ui.controls import button, row
from MultispectralSlicer.ui.jobs import JobRunner

from ..logic.workspace import Workspace
from .classEditor import ClassEditor, reachNames, swatch
from .classEdits import ClassEdits
from .classTree import ClassTreeWidget


class ClassSection:
    def __init__(self, workspace: Workspace, jobs: JobRunner, layout: "qt.QFormLayout") -> None:
        self._workspace, self._jobs = workspace, jobs
        self.edits = ClassEdits(workspace, jobs, self._showSelection)
        self._shown: ClassTree | None = None
        self.items: dict[int, qt.QTreeWidgetItem] = {}
        self.tree = ClassTreeWidget(self._move)
        self.tree.setHeaderLabels([_("Name"), _("Label"), _("Prior"), _("Kind"), _("Found")])
        self.tree.toolTip = _("Each top-level entry is one segment. Drag a class onto another to group them.")
        self.tree.minimumHeight = 170
        self.tree.indentation = 12
        self.tree.connect("itemSelectionChanged()", self._showSelection)
        self.editor, later = ClassEditor(self.edits), self.edits.whenDone
        self.groupButton = button(_("Group"), _("Make the selected classes act as one."), self._group)
        self.ungroupButton = button(_("Ungroup"), _("Give the group's members back."), self._ungroup)
        self.convertButton = button(
            _("Change kind"), _("Turn samples into one Gaussian, or a Gaussian into samples."), self._convert
        )
        self.addButton = button(
            _("Add"), _("Add a class, and type in its mean and covariance."), later(self._add)
        )
        self.removeButton = button(_("Remove"), _("Give its voxels to the other classes."), self._remove)
        self.loadButton = button(
            _("Load..."), _("Replace these classes with those of a file."), later(self._load)
        )
        self.poolButton = button(
            _("Pool..."),
            _("Add another subject's saved samples to the classes of the same name."),
            later(self._pool),
        )
        self.saveButton = button(_("Save..."), _("Save the classes, to use them on other scans."), self._save)
        self.clearButton = button(
            _("Clear"), _("Empty the list."), later(lambda: workspace.replaceClasses(None))
        )
        self.widgets = (
            self.tree,
            row(self.groupButton, self.ungroupButton, self.convertButton, self.removeButton),
            self.editor.widget,
            row(self.addButton, self.clearButton),
            row(self.loadButton, self.poolButton, self.saveButton),
        )
        for widget in self.widgets:
            layout.addRow(widget)

    def refresh(self) -> None:
        classes = self.edits.classes
        if classes is not self._shown:
            selected = self._selectedLabels()
            self._shown = classes
            self.tree.blockSignals(True)
            self.items = {}
            self.tree.clear()
            if classes is not None:
                self._addItems(classes, classes.classes, self.tree.addTopLevelItem)
            self.tree.expandAll()
            for label in self.items.keys() & selected:
                self.items[label].setSelected(True)
            for column in range(self.tree.columnCount):
                self.tree.resizeColumnToContents(column)
            self.tree.blockSignals(False)
        self._showSelection()

    def _addItems(self, classes: ClassTree, nodes: Sequence[Node], add: Callable[[object], None]) -> None:
        priors = classes.priors()
        for node in nodes:
            item = self.items[node.label] = qt.QTreeWidgetItem()
            prior = sum(priors[leaf.label] for leaf in node.leaves)
            reach = (
                "" if isinstance(node, Group) or node.segment is None else self._reach(node.label, node.reach)
            )
            for column, text in enumerate((node.name, str(node.label), f"{prior:.3f}", _kind(node), reach)):
                item.setText(column, text)
            item.setIcon(0, swatch(node.color))
            add(item)
            if isinstance(node, Group):
                self._addItems(classes, node.members, item.addChild)

    def _reach(self, label: int, wish: str) -> str:
        chosen = self._workspace.chosenReaches().get(label) if wish == "auto" else None
        return _("{reach} (auto)").format(reach=reachNames()[chosen]) if chosen else reachNames()[wish]

    def _selectedLabels(self) -> list[int]:
        return [label for label, item in self.items.items() if item.isSelected()]

    def _showSelection(self) -> None:
        classes = self._shown
        nodes = [classes[label] for label in self._selectedLabels()] if classes else []
        only = nodes[0] if len(nodes) == 1 else None
        self.editor.show(classes, only)
        self.groupButton.enabled = len(nodes) > 1
        self.ungroupButton.enabled = isinstance(only, Group)
        self.convertButton.enabled = self.removeButton.enabled = only is not None
        for needsClasses in (self.poolButton, self.saveButton, self.clearButton):
            needsClasses.enabled = classes is not None
        self.addButton.enabled = classes is not None or self._workspace.hasVolumes

    def _group(self) -> None:
        labels = self._selectedLabels()
        self.edits.regroup(
            lambda tree: tree.grouped(labels, " + ".join(tree[label].name for label in labels))
        )

    def _move(self, item: "qt.QTreeWidgetItem | None") -> None:
        labels, onto = self._selectedLabels(), None if item is None else int(item.text(1))
        if labels and onto not in labels:
            self.edits.regroup(lambda tree: tree.moved(labels, onto))

    def _ungroup(self) -> None:
        self.edits.regroup(lambda tree: tree.ungrouped(*self._selectedLabels()))

    def _remove(self) -> None:
        self.edits.regroup(lambda tree: tree.removed(*self._selectedLabels()))

    def _convert(self) -> None:
        (label,) = self._selectedLabels()

        def converted(tree: ClassTree) -> ClassTree:
            isGaussian = isinstance(tree[label].leaves[0].description, Gaussian)
            return tree.as_samples(label) if isGaussian else tree.as_gaussian(label)

        self.edits.redescribe(converted)

    def _add(self) -> None:
        if self._workspace.classes is None:
            self._jobs.start(self._workspace.emptyClassesTask, self._addTo)
        else:
            self._addTo(self._workspace.classes)

    def _addTo(self, tree: ClassTree) -> None:
        self._jobs.attempt(lambda: self._workspace.addClass(tree))
        if tree.last_label + 1 in self.items:
            self.tree.setCurrentItem(self.items[tree.last_label + 1])

    def _load(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.tree, _("Load classes"), "", _fileFilter()):
            self._jobs.perform(lambda: self._workspace.replaceClasses(read_classes(path)))

    def _pool(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.tree, _("Pool classes"), "", _fileFilter()):
            self._jobs.perform(
                lambda: self._workspace.replaceClasses(self._classes().pooled(read_classes(path)))
            )

    def _save(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(
            self.tree, _("Save classes"), "classes.json", _fileFilter()
        ):
            self._jobs.attempt(lambda: self._saveAs(Path(path)))

    def _saveAs(self, path: Path) -> None:
        write_classes(self._classes(), path)
        self._jobs.say(_("Saved {path}.").format(path=path))

    def _classes(self) -> ClassTree:
        assert self._shown is not None
        return self._shown


def _fileFilter() -> str:
    return _("Class files") + " (*.json)"


def _kind(node: Node) -> str:
    if isinstance(node, Group):
        return _("Group")
    return _("Gaussian") if isinstance(node.description, Gaussian) else _("Samples")
