"""Run both modules and the effect from an installed folder, with only the packages that Slicer bundles.

Usage: python -m host.installed FOLDER
"""

import sys
import unittest
from importlib.metadata import packages_distributions
from pathlib import Path

import host
from host import user

MODULES = ("MultispectralSegmentation", "SeedTumorDetect")
_BUNDLED = (
    "numpy scipy SimpleITK pydicom highdicom PIL jpeg_ls _CharLS packaging typing_extensions vtk vtkmodules"
)
_HOST = "slicer slicer_core lazy_importer PySide6 shiboken6"
_HEAVY = {"scipy", "SimpleITK", "pydicom", "highdicom", "sklearn"}
_CHECKOUT = Path(__file__).resolve().parents[2]


def main(folder):
    checkout = [_CHECKOUT / module for module in MODULES]
    sys.path[:] = [folder, *(entry for entry in sys.path if Path(entry).resolve() not in checkout)]
    allowed = {*_BUNDLED.split(), *_HOST.split(), "multispectral", *sys.stdlib_module_names}
    for package in packages_distributions().keys() - allowed:
        sys.modules.setdefault(package, None)  # importing it now fails
    app = host.start()
    for module in MODULES:
        app.load(module)
    assert not {name for name in _HEAVY if sys.modules.get(name)}, "Slicer's start would be slow."
    for module in MODULES:
        assert Path(folder, "Resources", "Icons", f"{module}.png").is_file()
        assert app.open(module).body.enabled
        tests = unittest.defaultTestLoader.loadTestsFromName(module)  # as CTest finds them
        outcome = unittest.TextTestRunner().run(tests)
        assert outcome.testsRun and outcome.wasSuccessful()
    assert _outline_in_segment_editor(app) > 10
    app.reset()
    user.raise_slot_errors()
    for name, loaded in sys.modules.items():
        if name.lower().startswith(("multispectral", "seedtumor")):
            assert Path(loaded.__file__).is_relative_to(folder), name


def _outline_in_segment_editor(app):
    """The volume in mL that a click gives on the phantom that the last self-test left."""
    import slicer

    from host import scenes
    from host.mouse import Mouse

    slicer.util.selectModule("SegmentEditor")
    volume, node = (
        slicer.util.getNode("Head phantom t1c"),
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"),
    )
    app.editor.setSegmentationNode(node)
    app.editor.setSourceVolumeNode(volume)
    app.editor.setActiveEffectByName("Outline lesion")
    with Mouse() as mouse:
        mouse.click((32, 18, 18))
    user.wait(app.editor.activeEffect().self().options)
    return scenes.labels_of(node, volume).sum() * volume.GetSpacing()[0] ** 3 / 1000


if __name__ == "__main__":
    main(sys.argv[1])
