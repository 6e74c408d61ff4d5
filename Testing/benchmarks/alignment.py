"""Registration's two error rates, and what the check of a job's channels costs and finds."""

import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import brats_cases, dice, print_table, read_brats, run_parts, timed
from image_pairs import bad_pairs, direction, error_mm, good_pairs, motion
from scipy import ndimage
from scipy.spatial.transform import Rotation

import multispectral as ms
from multispectral.alignment.channels import in_place
from multispectral.image.resampling import moved, resampled
from multispectral.settings.inputs import ChannelSettings
from multispectral.workflows.channels import checked_channels


def error_rates(data, set_aside, repeats, most):
    random, trials = np.random.default_rng(1), defaultdict(list)
    for pairs in (good_pairs(data, set_aside, random, repeats), bad_pairs(data, set_aside, random, most)):
        for pair in pairs:
            start = time.process_time()
            try:
                matrix = ms.register(pair.moving, pair.fixed).matrix
                error = np.inf if pair.truth is None else error_mm(pair, matrix)
            except ms.InputError:
                error = np.nan
            for kind in (pair.kind, "All bad pairs" if pair.truth is None else "All good pairs"):
                trials[kind].append((error, time.process_time() - start))
    rows = []
    for kind in sorted(trials, key=lambda kind: kind.startswith("All")):
        errors, seconds = np.transpose(trials[kind])
        kept = errors[~np.isnan(errors)]
        sizes = (kept.mean(), kept.max()) if len(kept) else ("", "")
        rows.append(
            (kind, len(errors), len(errors) - len(kept), (kept >= 1).sum(), *sizes, np.median(seconds))
        )
    columns = (
        "Pairs",
        "Trials",
        "Refused",
        "Accepted 1 mm or more off",
        "Mean (mm)",
        "Worst (mm)",
        "CPU seconds",
    )
    print_table(columns, rows)


def deepest_point(case):
    labels = ms.read_volume(case / "seg.nii.gz")
    sparse = labels.crop(np.s_[::2, ::2, ::2])
    depth = ndimage.distance_transform_edt(sparse.array > 0)
    return sparse.grid.to_ras(np.unravel_index(depth.argmax(), depth.shape))


def shift(mm, random):
    return motion(Rotation.identity(), mm * direction(random), np.zeros(3))


def channels(data):
    """A click on the four BraTS sequences, with FLAIR resampled some millimetres away."""
    random, rows = np.random.default_rng(0), []
    for case in brats_cases(data):
        images, click = read_brats(case), ms.DetectSettings(seeds=[deepest_point(case)], align="off")
        expected, job = timed(lambda images=images, click=click: ms.detect(images, click), 3)
        # A copy of the first image has not been checked before.
        found, check = timed(
            lambda images=images: checked_channels([replace(images[0]), *images[1:]], ChannelSettings()), 3
        )
        row = [len(found.motions), 1000 * check, check / job]
        for mm in (1, 3):
            row.append(
                np.mean([not in_place(images[0], moved(one, shift(mm, random))) for one in images[1:]])
            )
        for mm in (8, 15, 25):
            off = [*images[:3], resampled(images[3], shift(mm, random), images[3])]
            for align in ("off", "auto"):
                row.append(dice(ms.detect(off, replace(click, align=align)).mask.array, expected.mask.array))
        rows.append(row)
    dices = [f"Dice, {mm} mm, {align}" for mm in (8, 15, 25) for align in ("off", "auto")]
    columns = (
        "",
        "Aligned images moved",
        "Check (ms)",
        "Share of a click",
        "Found at 1 mm",
        "Found at 3 mm",
        *dices,
    )
    summaries = (("Mean", np.mean), ("Least", np.min), ("Most", np.max))
    print_table(columns, [(name, *summary(rows, axis=0)) for name, summary in summaries])


if __name__ == "__main__":
    run_parts(
        __doc__,
        development=lambda data: error_rates(data, False, 1, 16),
        set_aside=lambda data: error_rates(data, True, 2, 16),
        channels=channels,
    )
