"""What ships: CMake's installation, the archive for Install from file, and the catalogue's entry."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = "lib/Slicer-5.12/qt-scripted-modules"
_spec = importlib.util.spec_from_file_location("extension", ROOT / "Packaging" / "extension.py")
extension = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(extension)


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_both_modules(installed):
    run(sys.executable, "-m", "host.installed", installed / SCRIPTS, cwd=ROOT / "Testing")


def all_sources():
    return sorted(name for module in extension.MODULES for name in extension.source_files(ROOT / module))


def unpacked(system, folder):
    """The folder that the Extensions Manager copies out of the archive."""
    extension.main(
        ["archive", "--slicer", "5.12.3", "--revision", "34567", "--os", system, "-o", str(folder)]
    )
    (path,) = folder.glob("*.zip")
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder / "unpacked")
    (top,) = (folder / "unpacked").iterdir()
    return (
        top / "Slicer.app/Contents/Extensions-34567/MultispectralSegmentation" if system == "macosx" else top
    )


@pytest.mark.parametrize("module", extension.MODULES)
def test_cmake_lists_every_source_file(module):
    remedy = "Run: python Packaging/extension.py lists"
    assert extension.listed_files(ROOT / module) == extension.source_files(ROOT / module), remedy


def test_the_lists_follow_the_files(tmp_path):
    shutil.copy(ROOT / "SeedTumorDetect" / "CMakeLists.txt", tmp_path)
    for name in ("A.py", "Lib/b.py", "Lib/__pycache__/b.pyc", "Resources/c.png", ".DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    extension.update_lists(tmp_path)
    assert extension.listed_files(tmp_path) == ["A.py", "Lib/b.py", "Resources/c.png"]


@pytest.mark.parametrize("module", extension.MODULES)
def test_slicer_finds_one_module_in_each_folder(module):
    assert [path.name for path in (ROOT / module).glob("*.py")] == [f"{module}.py"]
    assert f"\nclass {module}(ScriptedLoadableModule):" in (ROOT / module / f"{module}.py").read_text()


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_both_modules_run_from_what_cmake_installs(tmp_path):
    build, installed = tmp_path / "build", tmp_path / "installed"
    run("cmake", "-S", ROOT, "-B", build, f"-DSlicer_DIR={ROOT / 'Testing/host/cmake'}")
    run("cmake", "--install", build, "--prefix", installed)
    assert extension.source_files(installed / SCRIPTS) == all_sources()
    assert re.findall(r"py_(\w+)", run("ctest", "-N", cwd=build)) == list(extension.MODULES)
    run_both_modules(installed)


@pytest.mark.parametrize("system", ["linux", "macosx", "win"])
def test_both_modules_run_from_the_archive(system, tmp_path):
    installed = unpacked(system, tmp_path)
    assert extension.source_files(installed / SCRIPTS) == all_sources()
    lines = (installed / "share/Slicer-5.12/MultispectralSegmentation.s4ext").read_text().splitlines()
    assert {"depends NA", "category Segmentation"} <= set(lines)
    if system != "win":  # whose layout is that of Linux
        run_both_modules(installed)


@pytest.mark.parametrize("options", ["--slicer 5.10 --os linux", "--slicer 5.12 --os macosx"])
def test_an_archive_that_slicer_could_not_use_is_not_built(options, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        extension.main(["archive", *options.split(), "-o", str(tmp_path)])
    assert not list(tmp_path.iterdir())


def test_the_catalogue_entry_and_cmake_point_at_one_repository_and_its_pictures():
    entry = json.loads((ROOT / "Packaging" / "MultispectralSegmentation.json").read_bytes())
    assert {"$schema", "category", "scm_url"} <= entry.keys()
    repository = entry["scm_url"].removeprefix("https://github.com/").removesuffix(".git")
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text()))
    assert cmake["HOMEPAGE"].startswith(f"https://github.com/{repository}")
    for address in (cmake["ICONURL"], *cmake["SCREENSHOTURLS"].split()):
        path = address.removeprefix(
            f"https://raw.githubusercontent.com/{repository}/{entry['scm_revision']}/"
        )
        with Image.open(ROOT / path) as picture:
            assert picture.format == "PNG"
