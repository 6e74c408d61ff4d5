"""Supervised classification: accuracy from strokes and from saved classes, and speed beside scikit-learn."""

from functools import reduce

import numpy as np
from common import (
    BRATS_TARGETS,
    brain_voxels,
    brats_cases,
    dice,
    patients,
    print_table,
    read_brats,
    run_parts,
    timed,
)
from scipy import ndimage

from multispectral import (
    ClassifySettings,
    ClassTree,
    Segmentation,
    Volume,
    classify,
    read_segmentation,
    read_volume,
)
from multispectral.classifiers import Bayes, KMeans, NearestNeighbors
from multispectral.image.resampling import resample_labels
from multispectral.workflows.classify import ScanClassifier

METHODS = ("auto", "bayes", "knn", "forest", "network")
TISSUES = ("CSF", "Grey", "White", "Fat", "Muscle", "Skin", "Skull", "Glia", "Connective")


def painted(labels, like):
    return Segmentation.from_labels(Volume(labels.astype(np.uint8), like.grid))


def labels_of(result):
    return result.segmentation.labels.array


def reaches(result):
    return ", ".join(result.tables["Classes"].column("Reach"))


def tumour_dice(result, case):
    truth = read_volume(case / "seg.nii.gz").array
    return [dice(np.isin(labels_of(result), part), np.isin(truth, part)) for part in BRATS_TARGETS.values()]


def read_folder(folder, roles):
    return [read_volume(folder / f"{role}.nii.gz", role=role) for role in roles]


def strokes(data):
    """Every method on the BraTS strokes, and the default case by case."""
    scores, rows = {method: [] for method in METHODS}, []
    for case in brats_cases(data):
        classifier, training = ScanClassifier(read_brats(case)), read_segmentation(case / "strokes.nii.gz")
        for method in METHODS:
            result = classifier.classify(ClassifySettings(method=method), training=training)
            scores[method].append(tumour_dice(result, case))
            if method == "auto":
                rows.append((case.name, *scores[method][-1], reaches(result)))
    print_table(("Case", "Whole", "Core", "Reach of each label"), rows)
    print()
    print_table(("Method", "Whole", "Core"), [(name, *np.mean(own, axis=0)) for name, own in scores.items()])


def patch(data):
    """Three tissues painted in a square of one BrainWeb slice, scored on the whole brain."""
    images = read_folder(data / "brainweb", ("t1", "t2", "pd"))
    truth = read_volume(data / "brainweb" / "truth.nii.gz")
    brain = np.where(truth.array <= 3, truth.array, 0)
    classifier, rows = ScanClassifier(images, mask=Volume(brain, truth.grid)), []
    for k, j, i in ((80, 60, 50), (90, 110, 60), (100, 130, 100), (110, 80, 110), (120, 90, 70)):
        paint, square = np.zeros_like(brain), np.s_[k, j : j + 40, i : i + 40]
        paint[square] = brain[square]
        result = classifier.classify(training=painted(paint, truth))
        each = [dice(labels_of(result) == label, brain == label) for label in (1, 2, 3)]
        rows.append((f"{k}, {j}, {i}", *each, np.mean(each), reaches(result)))
    print_table(("40 mm patch at k, j, i", *TISSUES[:3], "Mean", "Reach"), rows)


def lesions(data):
    """One slice painted as lesion and not lesion: the one with most lesion, and others 6 mm apart."""
    images = read_folder(data / "ms_lesions", ("t1", "t2", "flair"))
    truth = read_volume(data / "ms_lesions" / "seg.nii.gz")
    lesion, classifier, rows = truth.array > 0, ScanClassifier(images), []
    fullest = int(lesion.sum(axis=(1, 2)).argmax())
    for offset in (0, -18, -12, -6, 6):
        k, paint = fullest + offset, np.zeros(lesion.shape, np.uint8)
        paint[k] = np.where(lesion[k], 1, 2) * (images[2].array[k] > 0)
        result = classifier.classify(training=painted(paint, truth))
        rows.append((k, int(lesion[k].sum()), dice(labels_of(result) == 1, lesion), reaches(result)))
    print_table(("Slice", "Lesion voxels painted", "Dice", "Reach"), rows)


def transfer(data):
    """Classes pooled from every second BraTS case, applied to the others; then the other way round."""
    cases, trees = brats_cases(data), []
    for case in cases:
        trees.append(classify(read_brats(case), training=read_segmentation(case / "strokes.nii.gz")).classes)
    pooled = [reduce(ClassTree.pooled, trees[1 - half :: 2]) for half in (0, 1)]
    scores = {method: [] for method in METHODS[:3]}
    for number, case in enumerate(cases):
        classifier = ScanClassifier(read_brats(case))
        for method, own in scores.items():
            result = classifier.classify(ClassifySettings(method=method), classes=pooled[number % 2])
            own.append([*tumour_dice(result, case), bool(result.warnings)])
    aside = np.isin(cases, patients(data / "brats", True))
    groups = [("auto", "Development", ~aside), ("auto", "Set aside", aside)]
    rows = []
    for method, group, chosen in (*groups, *((method, "All", aside | True) for method in scores)):
        whole, core, flagged = np.transpose(scores[method])[:, chosen]
        poor = np.minimum(whole, core) < 0.5
        counts = (f"{flagged[part].sum():.0f} of {part.sum()}" for part in (poor, ~poor))
        rows.append((method, group, whole.mean(), core.mean(), *counts))
    print_table(("Method", "Group", "Whole", "Core", "Flagged, of those under 0.5", "Of the others"), rows)


def lung(data):
    """A lung tumour on CT, and a ring 4-8 mm outside it, painted on one slice."""
    image = read_volume(data / "dicom/ct_with_rtstruct/image")
    tumour = resample_labels(read_volume(data / "dicom/ct_with_rtstruct/mask.nii.gz"), image.grid) > 0
    k, paint = tumour.sum(axis=(1, 2)).argmax(), np.zeros(tumour.shape, np.uint8)
    away = ndimage.distance_transform_edt(~tumour[k], image.grid.spacing[1:])
    paint[k] = ndimage.binary_erosion(tumour[k], iterations=2) + 2 * ((away > 4) & (away < 8))
    result = classify([image], training=painted(paint, image))
    row = result.volumes_ml[1], tumour.sum() * image.grid.voxel_ml, dice(labels_of(result) == 1, tumour)
    print_table(("Found (mL)", "True (mL)", "Dice"), [row])


def speed(data):
    """Fit on 20,000 voxels and predict all. Six clusters serve as labels, which gives many class borders."""
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
    from sklearn.neighbors import KNeighborsClassifier

    case = brats_cases(data)[0]
    voxels = brain_voxels(case)
    samples = voxels[np.random.default_rng(0).choice(len(voxels), 20_000, replace=False)]
    labels, rows = KMeans(6).fit(samples).predict(samples), []
    for name, *models in (
        ("Bayes", Bayes(), QuadraticDiscriminantAnalysis()),
        ("kNN, k = 15", NearestNeighbors(15), KNeighborsClassifier(15, n_jobs=-1)),
    ):
        (ours, our_time), (theirs, their_time) = (
            timed(lambda model=model: model.fit(samples, labels).predict(voxels), 2) for model in models
        )
        rows.append(
            (name, our_time, their_time, f"{their_time / our_time:.1f}", f"{np.mean(ours == theirs):.4%}")
        )
    print_table(("Classifier", "Ours (s)", "scikit-learn (s)", "Times faster", "Same labels"), rows)

    seconds = []
    for case in brats_cases(data):
        classifier, training = ScanClassifier(read_brats(case)), read_segmentation(case / "strokes.nii.gz")
        seconds.append([timed(lambda: classifier.classify(training=training))[1] for _ in range(2)])  # noqa: B023
    print()
    rows = zip(("First run", "After a further stroke"), np.mean(seconds, 0), np.max(seconds, 0), strict=True)
    print_table(("BraTS strokes", "Mean (s)", "Slowest case (s)"), rows)


if __name__ == "__main__":
    parts = (strokes, patch, lesions, transfer, lung, speed)
    run_parts(__doc__, **{part.__name__: part for part in parts})
