"""`cluster` and its classifiers beside scikit-learn and ANTs."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from common import brain_voxels, brats_cases, print_table, read_brats, run_parts, timed
from scipy.optimize import linear_sum_assignment

import multispectral
from multispectral import ClusterSettings, Volume, classifiers

CHANNELS = ("t1", "t2", "pd")


def speed(data):
    """Fit and predict, six classes, on the brain voxels of every fifth BraTS case."""
    from sklearn.cluster import KMeans
    from sklearn.mixture import GaussianMixture

    def run(model, X, repeats):
        return timed(lambda: model.fit(X).predict(X), repeats)

    def inertia(model, labels, X):
        return np.square(X - model.cluster_centers_[labels], dtype=float).sum()

    rows = []
    for case in brats_cases(data)[::5]:
        X = brain_voxels(case)
        ours, theirs = classifiers.GaussianMixture(6), GaussianMixture(6, random_state=0)
        (_, fast), (_, slow) = run(ours, X, 3), run(theirs, X, 1)
        gain = f"log-likelihood {ours.score(X) - theirs.score(X):+.4f}"
        rows.append(("EM", len(X), fast, slow, f"{slow / fast:.0f}x", gain))
        ours, theirs = classifiers.KMeans(6), KMeans(6, random_state=0)
        (labels, fast), (their_labels, slow) = run(ours, X, 3), run(theirs, X, 3)
        excess = f"inertia {inertia(ours, labels, X) / inertia(theirs, their_labels, X) - 1:+.2%}"
        rows.append(("k-means", len(X), fast, slow, f"{slow / fast:.0f}x", excess))
    columns = ("Method", "Voxels", "Ours (s)", "scikit-learn (s)", "Ratio", "Ours against theirs")
    print_table(columns, sorted(rows))


def brainweb(data, channels=CHANNELS, field=0.0, noise=0.03, thickness=1):
    """The images, changed as asked, and the truth: 1 to 3 in the brain and 0 elsewhere."""
    random = np.random.default_rng(1)
    truth = multispectral.read_volume(data / "brainweb/truth.nii.gz")
    brain = (truth.array >= 1) & (truth.array <= 3)
    images = []
    for name in channels:
        image = multispectral.read_volume(data / f"brainweb/{name}.nii.gz", role=name)
        array = image.array.astype(np.float32)
        if field:
            places = np.ix_(*(np.linspace(-1, 1, side) for side in array.shape))
            waves = sum(
                np.cos(sum(random.normal(0, 1.5) * p for p in places) + random.uniform(0, 6))
                for _ in range(3)
            )
            array *= 1 + field * ((waves - waves[brain].min()) / np.ptp(waves[brain]) - 0.5)
        if noise > 0.03:
            # BrainWeb's noise is Rician, as a share of the brightest tissue, and 3% is there already.
            deviation = np.sqrt(noise**2 - 0.03**2) * max(array[truth.array == k].mean() for k in (1, 2, 3))
            array = np.hypot(random.normal(array, deviation), random.normal(0, deviation, array.shape))
        images.append(_slabs(replace(image, array=array.astype(np.float32)), thickness))
    shares = [_slabs(replace(truth, array=truth.array == k), thickness) for k in range(10)]
    labels = np.argmax([share.array for share in shares], axis=0).astype(np.uint8)
    return images, Volume(labels * (labels <= 3), shares[0].grid)


def _slabs(volume, thickness):
    array = volume.array.reshape(-1, thickness, *volume.grid.shape[1:]).mean(axis=1, dtype=np.float32)
    return replace(volume.crop((slice(None, None, thickness), slice(None), slice(None))), array=array)


def tissue_dice(labels, truth):
    """The mean over the three tissues, after matching labels."""
    counts = np.bincount(truth.ravel() * 4 + labels.ravel().astype(int), minlength=16).reshape(4, 4)
    scores = (2 * counts / (counts.sum(axis=0) + counts.sum(axis=1)[:, None]))[1:, 1:]
    return scores[linear_sum_assignment(-scores)].mean()


INPUTS = {
    "As it is": {},
    "A further 40% field": {"field": 0.4},
    "9% noise": {"noise": 0.09},
    "T1 alone": {"channels": ["t1"]},
    "T2 and PD": {"channels": ["t2", "pd"]},
    "T2 alone": {"channels": ["t2"]},
    "3 mm slices": {"thickness": 3},
    "5 mm slices": {"thickness": 5},
}


def tissues(data):
    """Mean Dice of CSF, grey and white matter on BrainWeb, by default and with one setting changed."""
    changes = {
        "Default": {},
        "Context off": {"context": "off"},
        "Bias off": {"bias": "off"},
        "Anatomy off": {"anatomy": "off"},
        "Plain mixture": {"covariance": "full"},
        **{method: {"method": method} for method in ("kmeans", "fcm", "som")},
    }
    rows = []
    for name, change in INPUTS.items():
        images, truth = brainweb(data, **change)
        results = (
            multispectral.cluster(images, ClusterSettings(classes=3, **c), mask=truth)
            for c in changes.values()
        )
        rows.append((name, *(tissue_dice(r.segmentation.labels.array, truth.array) for r in results)))
    print_table(("Input", *changes), rows)


def n4_and_atropos(files, mask_file, output):
    import ants

    mask = ants.image_read(str(mask_file))
    corrected = [ants.n4_bias_field_correction(ants.image_read(str(file)), mask=mask) for file in files]
    found = ants.atropos(a=corrected, x=mask, i="kmeans[3]", m="[0.2,1x1x1]", c="[5,0]")
    ants.image_write(found["segmentation"], str(output))


def ants(data):
    """The whole command beside N4 on each channel and then Atropos, reading and writing included."""
    import_module("ants")  # before the clock starts

    def ours(files, mask_file, output):
        images = [f"{file.name.split('.')[0]}={file}" for file in files]
        options = ["--classes", "3", "--mask", mask_file, "-o", output, "--force"]
        subprocess.run(
            [sys.executable, "-m", "multispectral", "cluster", *images, *options],
            check=True,
            capture_output=True,
        )

    truth = brainweb(data)[1]
    files = [data / f"brainweb/{name}.nii.gz" for name in CHANNELS]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        mask_file, output = Path(folder, "mask.nii.gz"), Path(folder, "labels.nii.gz")
        multispectral.write_volume(replace(truth, array=(truth.array > 0).astype(np.uint8)), mask_file)
        for name, job in (("multispectral cluster", ours), ("N4, then Atropos", n4_and_atropos)):
            _, seconds = timed(lambda job=job: job(files, mask_file, output))
            rows.append((name, tissue_dice(multispectral.read_volume(output).array, truth.array), seconds))
    print_table(("Program", "Dice", "Seconds"), rows)


def best_union(labels, target):
    """The Dice of the best set of classes, which a user would group."""
    inside, sizes = (
        np.bincount(labels[target], minlength=256)[1:],
        np.bincount(labels.ravel(), minlength=256)[1:],
    )
    order = np.argsort(-inside / np.maximum(sizes, 1))
    return (2 * np.cumsum(inside[order]) / (np.cumsum(sizes[order]) + target.sum())).max()


def lesions(data):
    """Whether tumours and MS lesions get classes of their own."""
    changes = {
        "6 classes (default)": {},
        "8 classes": {"classes": 8},
        "auto": {"classes": "auto"},
        "6 classes, plain mixture": {"covariance": "full"},
    }
    scores, counts = {name: [] for name in changes}, {name: [] for name in changes}
    for case in [*brats_cases(data), data / "ms_lesions"]:
        if case.name == "ms_lesions":
            images = [multispectral.read_volume(case / f"{name}.nii.gz") for name in ("t1", "t2", "flair")]
        else:
            images = read_brats(case)
        truth = multispectral.read_segmentation(case / "seg.nii.gz").labels.array
        for name, change in changes.items():
            found = multispectral.cluster(images, ClusterSettings(**change)).segmentation
            scores[name].append(
                [best_union(found.labels.array, part) for part in (truth > 0, truth == 2, truth == 4)]
            )
            counts[name].append(len(found.segments))
    rows = [
        (name, f"{min(counts[name])} to {max(counts[name])}", *np.mean(values[:-1], axis=0), values[-1][0])
        for name, values in scores.items()
    ]
    print_table(("Settings", "Classes", "Whole tumour", "Oedema", "Enhancing", "MS lesions"), rows)


if __name__ == "__main__":
    run_parts(__doc__, speed=speed, tissues=tissues, ants=ants, lesions=lesions)
