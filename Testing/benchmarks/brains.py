"""`cluster` on real brains, with nothing given but the images."""

import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
from clustering import n4_and_atropos
from common import dice, patients, print_table, read_brats, run_parts, timed

from multispectral import Volume, cluster, find_anatomy, read_volume, write_volume

# FreeSurfer's numbers. Thalamus, pallidum, ventral diencephalon and brainstem are partly both, and left out.
GREY = (3, 42, 8, 47, 11, 50, 12, 51, 17, 53, 18, 54, 26, 58, 172)
WHITE = (2, 41, 7, 46, 77, 85, 251, 252, 253, 254, 255)
MIXED = (10, 49, 13, 52, 28, 60, 16)
GROUPS = {"Development": False, "Set aside": True}


def labels_of(images):
    return cluster(images).segmentation.labels.array


def head_scores(case):
    found, truth = labels_of([read_volume(case / "t1.nii.gz")]), read_volume(case / "aseg.nii.gz").array
    counted = ~np.isin(truth, MIXED)
    return [dice((found == label) & counted, np.isin(truth, part)) for label, part in ((2, GREY), (3, WHITE))]


def ibsr_scores(case):
    """Its raters count the fluid in the sulci as grey matter, so CSF is forgiven there."""
    found, truth = labels_of([read_volume(case / "t1.nii.gz")]), read_volume(case / "seg.nii.gz").array
    found = np.where((found == 1) & (truth == 2), 2, found)
    return [dice(found == label, truth == label) for label in (2, 3)]


def tissues(data):
    rows = []
    for folder, scores in (("heads", head_scores), ("ibsr", ibsr_scores)):
        for group, aside in GROUPS.items():
            cases = [case for case in patients(data / folder, aside) if (case / "t1.nii.gz").exists()]
            rows.append((folder, group, len(cases), *np.mean([scores(case) for case in cases], axis=0)))
    print_table(("Scans", "Group", "Heads", "Grey", "White"), rows)


def tumours(data):
    rows = []
    for group, aside in GROUPS.items():
        shares = []
        for case in patients(data / "brats", aside):
            found, tumour = labels_of(read_brats(case)), read_volume(case / "seg.nii.gz").array > 0
            shares.append([np.mean(found[tumour] <= 3), np.mean(found[~tumour & (found > 0)] > 3)])
        missed, added = np.transpose(shares)
        rows.append((group, len(shares), missed.mean(), missed.max(), added.mean()))
    print_table(("Group", "Patients", "Tumour called normal", "Worst", "The rest called other"), rows)


def ants(data):
    """The whole command, which finds its own mask, beside N4 and Atropos, which are given that mask."""
    import_module("ants")  # before the clock starts

    def ours(files, output):
        command = [sys.executable, "-m", "multispectral", "cluster", *files, "--classes", "3", "-o", output]
        subprocess.run([*command, "--force"], check=True, capture_output=True)

    scans = {
        "BrainWeb T1, T2, PD": [data / f"brainweb/{name}.nii.gz" for name in ("t1", "t2", "pd")],
        "Whole-head T1, 1 mm": [data / "heads/mne_ecog/t1.nii.gz"],
        "Whole-head T1, 2 mm": [data / "heads/ixi012/t1.nii.gz"],
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        mask_file, output = Path(folder, "mask.nii.gz"), Path(folder, "labels.nii.gz")
        for name, files in scans.items():
            brain = find_anatomy([read_volume(files[0])]).brain
            write_volume(Volume(brain.array.astype(np.uint8), brain.grid), mask_file)
            fast = timed(lambda files=files: ours(files, output), 3)[1]
            slow = timed(lambda files=files: n4_and_atropos(files, mask_file, output))[1]
            rows.append((name, fast, slow, f"{slow / fast:.1f}"))
    print_table(("Scan", "Ours (s)", "N4, then Atropos (s)", "Times faster"), rows)


if __name__ == "__main__":
    run_parts(__doc__, tissues=tissues, tumours=tumours, ants=ants)
