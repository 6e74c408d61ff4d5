"""Pairs of real images with a known motion between them, and pairs that no motion aligns."""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Grid, Volume, read_volume
from multispectral.image.resampling import moved, resample_image

BRAINWEB_HU = np.array([-1000, 8, 38, 28, -90, 50, 40, 1000, 35, 45], np.float32)
# FreeSurfer's numbers: Hounsfield units, T1 and T2. Labels that are not listed are grey matter.
TISSUES = {
    (0,): (-1000, 0, 0),
    (2, 41, 7, 46, 16, 28, 60, 212, 230): (28, 130, 80),
    (4, 43, 5, 44, 14, 15, 24, 72, 206): (8, 35, 250),
    (202, 214): (45, 50, 30),
    (207,): (-40, 170, 110),
    (208, 209, 211): (45, 85, 60),
    (215,): (1200, 12, 10),
    (216,): (500, 120, 70),
}
GREY = (38, 95, 120)
POSES = ("usual", "turned", "slab")


class Pair(NamedTuple):
    """`truth` takes the moving image to the fixed one, and is None for a bad pair."""

    kind: str
    moving: Volume
    fixed: Volume
    truth: np.ndarray | None = None


@lru_cache(6)
def read(path):
    image = read_volume(path)
    grid = image.grid.canonical()
    return replace(image, array=resample_image(image, grid), grid=grid)


def cases(folder, set_aside):
    return [case for n, case in enumerate(sorted(folder.iterdir())) if (n % 3 == 2) == set_aside]


def tissue_points(image):
    sparse = image.crop(np.s_[::2, ::4, ::4])
    return sparse.grid.to_ras(np.argwhere(sparse.array > sparse.array.mean()))


def error_mm(pair, matrix):
    apart = matrix - pair.truth
    return np.linalg.norm(tissue_points(pair.moving) @ apart[:3, :3].T + apart[:3, 3], axis=1).mean()


def motion(rotation, shift, centre):
    matrix = np.eye(4)
    matrix[:3, :3] = rotation.as_matrix()
    matrix[:3, 3] = centre - rotation.apply(centre) + shift
    return matrix


def direction(random):
    vector = random.normal(size=3)
    return vector / np.linalg.norm(vector)


def rescanned(image, random, slice_mm, axis=0):
    """In oblique, thick slices, so that no voxel coincides with one of another image."""
    grid, steps = image.grid, np.maximum(1.2 / image.grid.spacing, 1)
    steps[axis] = max(slice_mm / grid.spacing[axis], 1)
    blurred = ndimage.uniform_filter1d(image.array.astype(np.float32), round(steps[axis]) | 1, axis)
    coarse = grid.subgrid(0.3, steps, np.floor(grid.shape / steps))
    tilt = motion(Rotation.from_rotvec(0.1 * direction(random)), 0, grid.corners().mean(axis=0))
    oblique = Grid(coarse.shape, tilt @ coarse.ijk_to_ras)
    array = resample_image(Volume(blurred, grid), oblique)
    return replace(image, array=np.nan_to_num(array, nan=blurred.min()), grid=oblique)


def displaced(image, pose, random):
    """The image in another place, and the matrix that brings it back."""
    if pose == "slab":
        axis = random.choice([0, 0, 1]) if image.grid.spacing.max() < 3 else 0
        image = rescanned(image, random, 3, axis)
        heights = image.grid.to_index(tissue_points(image))[:, axis]
        count = max(round(random.uniform(20, 40) / image.grid.spacing[axis]), 4)
        first = max(round(np.percentile(heights, random.uniform(15, 90)) - count / 2), 0)
        image = image.crop(tuple(slice(first, first + count) if n == axis else slice(None) for n in range(3)))
    else:
        image = rescanned(image, random, random.choice([2, 3, 5]))
    turn = Rotation.from_rotvec(random.uniform(0, 15) * direction(random), degrees=True)
    if pose == "turned":
        turn = Rotation.random(random_state=random)
    matrix = motion(turn, random.uniform(5, 300) * direction(random), image.grid.corners().mean(axis=0))
    return moved(image, matrix), np.linalg.inv(matrix)


def simulated(labels, column, random):
    """A CT (column 0), T1 or T2 of a labelled head, with noise and, in MR, shading."""
    table = np.full(labels.array.max() + 256, GREY[column], np.float32)
    for numbers, values in TISSUES.items():
        table[list(numbers)] = values[column]
    grid = labels.grid.subgrid(0, 1.5, np.floor(np.array(labels.grid.shape) / 1.5))
    array = resample_image(Volume(ndimage.uniform_filter(table[labels.array], 3), labels.grid), grid)
    if column:
        ramps = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in grid.shape)]
        array *= np.exp(sum(0.3 * share * ramp for share, ramp in zip(direction(random), ramps, strict=True)))
    array += (6 if column else 8) * random.standard_normal(grid.shape, np.float32)
    return Volume(np.abs(array) if column else array, grid)


def aligned_images(data, set_aside, random):
    """The kind of pair, and two images of one head in one place."""
    for number, case in enumerate(cases(data / "brats", set_aside)):
        for first, second in (("t2", "t1"), ("flair", "t1ce"))[number % 2 :][: 1 + set_aside]:
            yield "BraTS, two sequences", read(case / f"{first}.nii.gz"), read(case / f"{second}.nii.gz")
    for number, case in enumerate(cases(data / "label_maps", set_aside)):
        labels = read(case)
        labels = replace(labels, array=labels.array.astype(np.int16))
        pair = simulated(labels, 1 + number % 2, random), simulated(labels, 0, random)
        yield ("Simulated MR and CT", *(pair if number % 4 else pair[::-1]))
    for case in cases(data / "heads", set_aside):
        if (case / "aseg.nii.gz").exists():
            t1, aseg = read(case / "t1.nii.gz"), read(case / "aseg.nii.gz")
            folded = np.abs(t1.array - np.median(t1.array[aseg.array > 0]) * 1.5) * (aseg.array > 0)
            yield "Real T1 and its brain in another contrast", replace(t1, array=folded), t1
    for case in cases(data / "gliomas_with_skull", set_aside)[:6]:
        flair = read(case / "flair.nii.gz")
        yield "Thick FLAIR and itself", flair, flair
    if not set_aside:
        t1, t2, pd, truth = (
            read(data / "brainweb" / f"{name}.nii.gz") for name in ("t1", "t2", "pd", "truth")
        )
        hounsfield = ndimage.gaussian_filter(BRAINWEB_HU[truth.array.astype(int)], 0.7)
        ct = rescanned(Volume(hounsfield + random.normal(0, 8, hounsfield.shape), truth.grid), random, 3)
        stripped = replace(t1, array=t1.array * np.isin(truth.array, (1, 2, 3)))
        yield from (("BrainWeb and its CT", image, ct) for image in (t1, t2, stripped))
        yield from (("BrainWeb, two sequences", *pair) for pair in ((t2, t1), (stripped, pd)))


def good_pairs(data, set_aside, random, repeats=1):
    for kind, moving, fixed in aligned_images(data, set_aside, random):
        for pose in POSES * repeats:
            image, truth = displaced(moving, pose, random)
            yield Pair(f"{kind}: {pose}", image, fixed, truth)


def bad_pairs(data, set_aside, random, most=12):
    def some(items):
        return [items[n] for n in sorted(random.permutation(len(items))[:most])]

    def bad(kind, moving, fixed):
        return Pair(kind, displaced(moving, random.choice(["usual", "slab"]), random)[0], fixed)

    brains = [case / "t1.nii.gz" for case in cases(data / "brats", set_aside)]
    heads = [case / "t1.nii.gz" for case in cases(data / "heads", set_aside) if case.name != "ct_ge"]
    heads += [case / "flair.nii.gz" for case in cases(data / "gliomas_with_skull", set_aside)]
    ct = data / "heads" / "ct_ge" / "ct.nii.gz"
    bodies = [
        data / name
        for name in ("prostate/t2w.mha", "prostate/adc.mha", "pet_ct/ct.nii.gz", "pet_ct/t1.nii.gz")
    ]
    for kind, paths in (
        ("Two patients' brains", list(combinations(brains, 2))),
        ("Two patients' heads", list(combinations(heads, 2))),
        ("An MR and another's real CT", [(path, ct) for path in heads + brains]),
        ("A body and a head", [(body, path) for body in bodies for path in [*heads, ct]]),
    ):
        yield from (bad(kind, read(first), read(second)) for first, second in some(paths))
    maps = cases(data / "label_maps", set_aside)
    for paths in some(list(combinations(maps, 2))):
        first, second = (replace(read(path), array=read(path).array.astype(np.int16)) for path in paths)
        yield bad(
            "An MR and another's simulated CT", simulated(first, 1, random), simulated(second, 0, random)
        )
    for path in some(heads + brains):
        image = read(path)
        yield bad("A head and its mirror image", replace(image, array=image.array[..., ::-1]), image)
