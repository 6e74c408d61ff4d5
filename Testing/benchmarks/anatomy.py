"""A head's anatomy and the CTV that it limits, beside deepbet if `deepbet-cli` is on the path."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import dice, patients, print_table, read_brats, run_parts, timed
from scipy import ndimage

from multispectral import GuidelineSettings, Volume, find_anatomy, make_targets, read_volume
from multispectral.anatomy import is_head

LEFT = (2, 3, 4, 5, 10, 11, 12, 13, 17, 18, 26, 28, 30, 31)
RIGHT = (41, 42, 43, 44, 49, 50, 51, 52, 53, 54, 58, 60, 62, 63)
PARTS = {"Cerebellum": (7, 8, 46, 47, 172), "Brainstem": (16,), "Ventricles": (4, 5, 14, 15, 31, 43, 44, 63)}
FLUID, CORPUS_CALLOSUM = 24, 253
BRIDGES = (CORPUS_CALLOSUM, 16, 28, 60, 10, 49)
GTV_RADIUS_MM, GAP_MM = 8, 4


def masks_of(anatomy):
    return {part.name: anatomy.segmentation.mask(part).array for part in anatomy.segmentation.segments}


def distance_to(mask, grid):
    return ndimage.distance_transform_edt(~mask, grid.spacing)


def true_brain(labels):
    """The labelled tissue, and that closed by 4 mm."""
    tissue = ~np.isin(labels.array, (0, FLUID))
    return tissue, distance_to(distance_to(tissue, labels.grid) > 4, labels.grid) > 4


def labelled_heads(data, aside):
    return [case for case in patients(data / "heads", aside) if (case / "aseg.nii.gz").exists()]


def heads(data, aside):
    rows = []
    for case in labelled_heads(data, aside):
        labels = read_volume(case / "aseg.nii.gz")
        found = masks_of(find_anatomy([read_volume(case / "t1.nii.gz")]))
        (tissue, brain), (left, right) = true_brain(labels), (np.isin(labels.array, s) for s in (LEFT, RIGHT))
        wrong = (left & found["Right hemisphere"]) | (right & found["Left hemisphere"])
        shares = 100 * found["Brain"][tissue].mean(), 100 * wrong[left | right].mean()
        parts = (dice(found[name], np.isin(labels.array, numbers)) for name, numbers in PARTS.items())
        rows.append((case.name, dice(found["Brain"], brain), *shares, *parts))
    rows.append(("Mean", *np.mean([row[1:] for row in rows], axis=0)))
    print_table(("Head", "Brain", "Tissue covered (%)", "Wrong side (%)", *PARTS), rows)


def gliomas(data, aside):
    rows = []
    for folder in ("brats", "gliomas_with_skull"):
        shares = []
        for case in patients(data / folder, aside):
            images = read_brats(case) if folder == "brats" else [read_volume(case / "flair.nii.gz")]
            shares.append(find_anatomy(images).brain.array[read_volume(case / "seg.nii.gz").array > 0].mean())
        rows.append((folder, len(shares), np.mean(shares), min(shares), sum(np.less(shares, 0.98))))
    print_table(("Scans", "Patients", "Tumour in the brain", "Least", "Under 98%"), rows)


def barriers(data, aside):
    """Balls 4 mm from the other side's tissue, too far from any bridge of tissue for a margin to cross."""
    scores = {}
    for case in labelled_heads(data, aside):
        labels, image = read_volume(case / "aseg.nii.gz"), read_volume(case / "t1.nii.gz")
        grid, random, anatomy = labels.grid, np.random.default_rng(0), find_anatomy([image]).segmentation
        left, right, cerebellum, fluid = (
            np.isin(labels.array, numbers)
            for numbers in (LEFT, RIGHT, PARTS["Cerebellum"], PARTS["Ventricles"])
        )
        clear = distance_to(np.isin(labels.array, BRIDGES), grid) > GTV_RADIUS_MM + 15
        for name, own, other in (
            ("Falx", left, right),
            ("Falx", right, left),
            ("Tentorium", left | right, cerebellum),
            ("Tentorium", cerebellum, left | right),
        ):
            gaps = distance_to(other, grid) - GTV_RADIUS_MM
            for centre in random.choice(np.argwhere(own & clear & (np.abs(gaps - GAP_MM - 1) < 1)), 3):
                offsets = np.indices(grid.shape, sparse=True)
                squares = sum(
                    ((at - mid) * step) ** 2
                    for at, mid, step in zip(offsets, centre, grid.spacing, strict=True)
                )
                gtv = [Volume((squares <= GTV_RADIUS_MM**2) & own, grid)]
                plain = make_targets(gtv, image, GuidelineSettings(guideline="none")).ctv.mask.array > 0
                if np.count_nonzero(plain & other) * grid.voxel_ml < 0.1:
                    continue  # beside a few stray voxels of the labels, not the other side
                ctv = make_targets(gtv, image, anatomy=anatomy).ctv.mask.array > 0
                same_side = max(left, right, key=lambda side: side[tuple(centre)]) | cerebellum
                kept = ctv[plain & own & same_side & ~fluid].mean()
                scores.setdefault(name, []).append((1 - ctv[plain & other].mean(), kept))
    rows = [(name, len(one), *np.mean(one, axis=0), *np.min(one, axis=0)) for name, one in scores.items()]
    print_table(("Beside", "GTVs", "Spill gone", "Own side kept", "Least gone", "Least kept"), rows)


def refusals(data):
    bodies = "pet_ct/*[t1].nii.gz prostate/*.mha dicom/*/image dicom/mr_oblique/*"
    wanted = """heads/*/[ct]* brats/*/[ft]*.nii.gz gliomas_with_skull/*/[ft]* unaligned_head/*
        ibsr/*/t1.nii.gz ms_lesions/[ft]* stroke/[adf]* brainweb/[pt][d12].*
        head_with_skull/image.nrrd"""
    rows = []
    for name, patterns in (("Heads", wanted), ("Other scans", bodies)):
        files = [file for pattern in patterns.split() for file in data.glob(pattern)]
        rows.append((name, len(files), sum(is_head(read_volume(file)) for file in files)))
    print_table(("Scans", "Images", "Taken for a head"), rows)


def speed(data):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for scan in ("ixi012/t1", "mne_ecog/t1", "ct_ge/ct"):
            image, output = data / f"heads/{scan}.nii.gz", Path(folder)
            commands = {
                "ours": [
                    sys.executable,
                    "-m",
                    "multispectral",
                    "anatomy",
                    image,
                    "--force",
                    "-o",
                    output / "a.seg.nrrd",
                ]
            }
            if shutil.which("deepbet-cli"):
                commands["deepbet"] = [
                    "deepbet-cli",
                    "-i",
                    image,
                    "-o",
                    output / "brain.nii.gz",
                    "-m",
                    output / "mask.nii.gz",
                ]
            for name, command in commands.items():
                megabytes, seconds = timed(partial(peak_megabytes, command), 3)
                rows.append((scan, name, seconds, megabytes))
            volume = read_volume(image)
            rows.append((scan, "Python", timed(lambda v=volume: find_anatomy([v]).segmentation, 3)[1], ""))
    print_table(("Scan", "Program", "Seconds", "MB"), rows)


def peak_megabytes(command):
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return usage.ru_maxrss // 1024


def accuracy(data, aside):
    for measure in (heads, gliomas, barriers):
        measure(data, aside)


if __name__ == "__main__":
    run_parts(
        __doc__,
        development=partial(accuracy, aside=False),
        set_aside=partial(accuracy, aside=True),
        refusals=refusals,
        speed=speed,
    )
