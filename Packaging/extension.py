"""Keep CMake's file lists up to date, and build the archive for the Extensions Manager's Install from file.

Needs only Python's standard library: no Slicer, no CMake.
"""

import argparse
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

NAME = "MultispectralSegmentation"
MODULES = (NAME, "SeedTumorDetect")
ROOT = Path(__file__).resolve().parent.parent
OLDEST_SLICER = (5, 12)

_LIST = re.compile(r"set\(MODULE_PYTHON_(SCRIPTS|RESOURCES)\n([^)]*)\)")


def listed_files(folder: Path) -> list[str]:
    """What a module's CMakeLists.txt installs."""
    return sorted(
        name for _, names in _LIST.findall(_read(folder / "CMakeLists.txt")) for name in names.split()
    )


def source_files(folder: Path) -> list[str]:
    """What a module's folder holds, without hidden files and what Python and pip leave there."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(
        name for name in names if not re.search(r"(^|/)\.|__pycache__/|\.egg-info/|^CMakeLists", name)
    )


def update_lists(folder: Path) -> None:
    def rewritten(match: re.Match[str]) -> str:
        names = [name for name in source_files(folder) if name.endswith(".py") == (match[1] == "SCRIPTS")]
        return "\n  ".join([f"set(MODULE_PYTHON_{match[1]}", *names, ")"])

    path = folder / "CMakeLists.txt"
    path.write_text(_LIST.sub(rewritten, _read(path)), encoding="utf-8", newline="\n")


def build_archive(slicer: str, revision: int | None, system: str, folder: Path) -> Path:
    """`slicer` is "5.12". Only macOS looks for the revision inside the archive."""
    version = re.findall(r'__version__ = "(.+)"', _read(ROOT / NAME / "multispectral" / "__init__.py"))[0]
    stem = "-".join(str(part) for part in (NAME, version, "Slicer", slicer, revision, system) if part)
    top = f"{stem}/Slicer.app/Contents/Extensions-{revision}/{NAME}" if system == "macosx" else stem
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(
        folder / f"{stem}.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for module in MODULES:
            for name in listed_files(ROOT / module):
                archive.write(ROOT / module / name, f"{top}/lib/Slicer-{slicer}/qt-scripted-modules/{name}")
        archive.write(ROOT / "LICENSE", f"{top}/share/Slicer-{slicer}/{NAME}/LICENSE")
        archive.writestr(f"{top}/share/Slicer-{slicer}/{NAME}.s4ext", _description(version))
    return folder / f"{stem}.zip"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("lists", help="rewrite the file lists in both modules' CMakeLists.txt")
    archive = commands.add_parser("archive", help="build the archive for Install from file")
    archive.add_argument(
        "--slicer", required=True, type=_slicer_version, help="Slicer's version, such as 5.12"
    )
    archive.add_argument("--os", required=True, choices=("linux", "macosx", "win"))
    archive.add_argument("--revision", type=int, help="what slicer.app.revision prints; macosx needs it")
    archive.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="the folder; default: dist")
    arguments = parser.parse_args(argv)
    if arguments.command == "lists":
        for module in MODULES:
            update_lists(ROOT / module)
    elif arguments.os == "macosx" and arguments.revision is None:
        parser.error("macosx needs --revision: enter slicer.app.revision in Slicer's Python console")
    else:
        print(build_archive(arguments.slicer, arguments.revision, arguments.os, arguments.output))


def _slicer_version(text: str) -> str:
    match = re.fullmatch(r"(\d+)\.(\d+)(\.\d+\S*)?", text.strip())
    if match is None or (int(match[1]), int(match[2])) < OLDEST_SLICER:
        raise argparse.ArgumentTypeError("give a version from {}.{} on".format(*OLDEST_SLICER))
    return f"{match[1]}.{match[2]}"


def _description(version: str) -> str:
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', _read(ROOT / "CMakeLists.txt")))
    catalogue = json.loads(_read(ROOT / "Packaging" / f"{NAME}.json"))
    entries = {
        "scm": "git",
        "scmurl": catalogue["scm_url"],
        "scmrevision": version,
        "category": catalogue["category"],
        "enabled": 1,
    }
    for key in ("depends", "homepage", "contributors", "iconurl", "screenshoturls", "description"):
        entries[key] = cmake[key.upper()]
    return "".join(f"{key} {value}\n" for key, value in entries.items())


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


if __name__ == "__main__":
    main()
