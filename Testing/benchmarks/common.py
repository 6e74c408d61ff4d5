"""What the benchmarks share: arguments, timing, the BraTS cases and Markdown tables."""

import argparse
import time
from pathlib import Path

import numpy as np

import multispectral

BRATS_FILES = {"t1": "t1", "t1c": "t1ce", "t2": "t2", "flair": "flair"}
BRATS_TARGETS = {"whole": (1, 2, 4), "core": (1, 4)}


def run_parts(description, **parts):
    """Call the parts named on the command line, or all, with the data folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder described in docs/benchmarks.md")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    for unknown in set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown!r}")
    for name in arguments.parts or parts:
        print(f"\n### {name}\n", flush=True)
        parts[name](arguments.data.absolute())


def timed(function, repeats=1):
    """The function's result and its least wall-clock time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def brats_cases(data):
    return sorted(path for path in (data / "brats").iterdir() if path.is_dir())


def patients(folder, aside):
    """Every third one, by name, is set aside: nothing is chosen by its score."""
    return [case for number, case in enumerate(sorted(folder.iterdir())) if (number % 3 == 2) == aside]


def read_brats(case):
    """The four sequences with their roles."""
    return [
        multispectral.read_volume(case / f"{stem}.nii.gz", role=role) for role, stem in BRATS_FILES.items()
    ]


def brain_voxels(case):
    """Standardised float32 `(voxels, 4)`, in C order as a user would pass it."""
    channels = np.stack([image.array for image in read_brats(case)], axis=-1)
    voxels = channels[(channels != 0).all(axis=-1)].astype(float)
    return ((voxels - voxels.mean(axis=0)) / voxels.std(axis=0)).astype(np.float32)


def dice(first, second):
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def print_table(columns, rows):
    print("| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float | np.floating) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
