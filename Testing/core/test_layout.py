"""Which folder may import which, and the import paths that release 0.1.0's manual shows."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[2]
CORE = ROOT / "MultispectralSegmentation" / "multispectral"
ORDER = [
    "base", "image", "settings", "io", "features", "classifiers", "networks", "anatomy", "alignment",
    "measures", "phantom", "lesion", "tissue", "radiotherapy", "workflows", "batch", "cli",
]  # fmt: skip
RELEASED_NAMES = {
    "multispectral": """
        Barrier Cancelled ClassTree Classification ClassifySettings ClusterSettings CompareSettings
        DetectSettings Detection Grid InputError LesionDetector MarginSettings Segment Segmentation Structure
        Table TargetSettings TextureMaps Volume classify cluster compare detect make_phantom margin
        plan_targets read_classes read_mask read_segmentation read_volume register texture_maps write_classes
        write_dicom_seg write_rtstruct write_segmentation write_volume write_volumes""",
    "multispectral.classifiers": """
        Bayes FuzzyCMeans GaussianMixture KMeans NearestNeighbors SelfOrganizingMap""",
    "multispectral.phantom": "CORE WHOLE Phantom Tissue example_strokes make_phantom make_stroke_phantom",
    "multispectral.radiotherapy": """
        Barrier Structure bone_from_ct margin moved plan_targets read_transform register write_ct_series
        write_dicom_seg write_rtstruct write_transform""",
    "multispectral.settings.margin": "TargetSettings",
    "multispectral.workflows.classify": "ScanClassifier",
}

FILES = {
    ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in (ROOT / "MultispectralSegmentation", ROOT / "SeedTumorDetect")
    for path in folder.rglob("*.py")
}


def imported_by(module):
    """Imports inside functions and for type checkers count too."""
    package = module.split(".") if FILES[module].stem == "__init__" else module.split(".")[:-1]
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else []
            source = ".".join([*parents, *filter(None, [node.module])])
            yield from (
                name if (name := f"{source}.{alias.name}") in FILES else source for alias in node.names
            )


IMPORTS = {module: set(imported_by(module)) for module in FILES}


def imports_within(prefix):
    return [(module, other) for module in FILES if module.startswith(prefix) for other in IMPORTS[module]]


def test_no_loose_files_lie_beside_the_cores_folders():
    assert {path.name for path in CORE.glob("*.py")} == {"__init__.py", "__main__.py"}
    assert {path.relative_to(CORE).parts[0] for path in CORE.glob("*/**/*.py")} <= set(ORDER)


@pytest.mark.parametrize("folder", ORDER)
def test_each_folder_imports_only_from_those_before_it(folder):
    later = tuple(f"multispectral.{name}." for name in ORDER[ORDER.index(folder) + 1 :])
    assert not [pair for pair in imports_within(f"multispectral.{folder}") if f"{pair[1]}.".startswith(later)]


def test_no_imports_run_in_a_circle():
    TopologicalSorter({module: others & FILES.keys() for module, others in IMPORTS.items()}).prepare()


def test_the_core_knows_nothing_of_slicer():
    assert not [
        (module, other)
        for module, other in imports_within("multispectral.")
        if other.startswith(("slicer", "qt", "vtk", "ctk", "Multispectral", "SeedTumorDetect"))
    ]


@pytest.mark.parametrize(
    "package", ["MultispectralSlicer.scene", "MultispectralSegmentationLib.logic", "SeedTumorDetectLib.logic"]
)
def test_logic_needs_no_widgets(package):
    assert imports_within(package)
    assert not [
        pair for pair in imports_within(package) if {"qt", "ctk", "ui", "panel"} & {*pair[1].split(".")}
    ]


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_released_names_keep_their_paths(module):
    for name in RELEASED_NAMES[module].split():
        resolve_name(f"{module}:{name}")
