"""Each paper's experiments, on the nearest public data. docs/papers.md has the figures."""

import time
from collections import Counter
from itertools import combinations, permutations

import numpy as np
from common import brats_cases, dice, patients, print_table, run_parts
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from simulated_user import Lesion
from supervised import TISSUES, labels_of, painted, read_folder
from texture import COEFFICIENTS, overlap

from multispectral import (
    ClassifySettings,
    ClusterSettings,
    DetectSettings,
    LesionDetector,
    Volume,
    classify,
    cluster,
    read_volume,
)
from multispectral.classifiers import FuzzyCMeans, SelfOrganizingMap
from multispectral.image.morphology import joined_to
from multispectral.image.scan import Scan
from multispectral.lesion.window import Window
from multispectral.phantom import Tissue, example_strokes, make_stroke_phantom
from multispectral.workflows.classify import ScanClassifier

CONTEXTS = ("off", 0.5)
WITHIN_SKULL = (1, 2, 3, 8)
SLICES = {"meningioma": "t1ce", "pituitary": "t1ce", "gliomas_with_skull": "flair"}


def read_case(case, *roles):
    return [read_volume(case / f"{role.replace('t1c', 't1ce')}.nii.gz", role=role) for role in roles]


def shared_voxels(found, truth):
    counts = np.zeros((found.max() + 1, truth.max() + 1), int)
    np.add.at(counts, (found, truth), 1)
    return counts


def one_to_one(found, truth):
    """Each tissue gets the one class that suits it, for the highest sum of Dice. Other classes become 0."""
    counts = shared_voxels(found, truth)
    scores = counts / np.maximum(counts.sum(axis=0) + counts.sum(axis=1, keepdims=True), 1)
    classes, tissues = linear_sum_assignment(scores[1:, 1:], maximize=True)
    names = np.zeros(len(counts), int)
    names[classes + 1] = tissues + 1
    return names[found]


def by_majority(found, truth):
    return shared_voxels(found, truth).argmax(axis=1)[found]


def pure_voxels(truth, most=2000):
    """Of each tissue, voxels whose 26 neighbours are of that tissue too, or else those with the most such."""
    paint, random = np.zeros_like(truth), np.random.default_rng(0)
    for label in range(1, truth.max() + 1):
        own = np.flatnonzero(truth == label)
        alike = ndimage.uniform_filter((truth == label).astype(np.float32), 3).flat[own].round(3)
        paint.flat[own[np.lexsort((random.random(len(own)), -alike))[: min(most, len(own) // 20)]]] = label
    return paint


def nine_tissues(data):
    """First paper, Figure 2. Priors are the tissues' true shares."""
    images = read_folder(data / "brainweb", ("t1", "t2"))
    head = read_volume(data / "brainweb" / "truth.nii.gz")
    inside = head.array > 0
    truth, rows = head.array[inside], []
    brain = np.isin(truth, WITHIN_SKULL)

    def add(name, context, found):
        each = [dice(found == label, truth == label) for label in range(1, 10)]
        rows.append((name, str(context), *each, np.mean(each), dice(found[brain] == 1, truth[brain] == 1)))

    for count, covariance, contexts in ((9, "full", CONTEXTS), (9, "shared", ["off"]), (12, "full", ["off"])):
        for context in contexts:
            settings = ClusterSettings(classes=count, covariance=covariance, context=context)
            found = labels_of(cluster(images, settings, mask=head))[inside]
            for naming in (one_to_one, by_majority):
                add(
                    f"EM, {count} {covariance}, {naming.__name__.replace('_', ' ')}",
                    context,
                    naming(found, truth),
                )
    classifier, training = ScanClassifier(images, mask=head), painted(pure_voxels(head.array), head)
    priors = [f"{label}={np.mean(truth == label)}" for label in range(1, 10)]
    for method in ("bayes", "knn"):
        for context in CONTEXTS:
            settings = ClassifySettings(method=method, context=context, prior=priors, everywhere=range(1, 10))
            add(method, context, labels_of(classifier.classify(settings, training=training))[inside])
    print_table(("Method", "Context", *TISSUES, "Mean", "CSF within the skull"), rows)


def em_starts(data):
    """The first paper names no start for EM. scikit-learn's mixture, from several, on a sample."""
    from sklearn.mixture import GaussianMixture

    truth = read_volume(data / "brainweb" / "truth.nii.gz").array
    chosen = np.random.default_rng(0).choice(np.flatnonzero(truth), 15_000, replace=False)
    voxels = np.transpose(
        [image.array.flat[chosen] for image in read_folder(data / "brainweb", ("t1", "t2"))]
    )
    voxels, truth, rows = (voxels - voxels.mean(axis=0)) / voxels.std(axis=0), truth.flat[chosen], []
    starts = {
        "k-means": {},
        "Random voxels": {"init_params": "random_from_data"},
        "The tissues' true means": {"means_init": [voxels[truth == k].mean(axis=0) for k in range(1, 10)]},
    }
    for name, start in starts.items():
        found = GaussianMixture(9, tol=1e-4, max_iter=300, random_state=0, **start).fit_predict(voxels) + 1
        mates = truth[found == np.bincount(found[truth == 1]).argmax()]
        scores = [dice(naming(found, truth) == 1, truth == 1) for naming in (one_to_one, by_majority)]
        rows.append((name, *scores, np.mean(mates == 1), np.mean(mates == 6)))
    print_table(("Start", "CSF, one to one", "CSF, by majority", "CSF in its class", "Skin in it"), rows)


def patients_of_first_paper(data):
    """Figures 3 to 5: a tumour in six classes, multiple sclerosis in eight, and a painted stroke."""

    def parts(found, truth):
        named = one_to_one(found, truth)
        return [dice(named == label, truth == label) for label in (1, 4, 2)]

    scores = {"full": [], "auto": []}
    for case in brats_cases(data):
        images, truth = read_case(case, "t1c", "t2"), read_volume(case / "seg.nii.gz").array
        brain = images[0].array > 0
        for covariance, own in scores.items():
            found = labels_of(
                cluster(images, ClusterSettings(classes=6, covariance=covariance, anatomy="off"))
            )[brain]
            own.append(
                [*parts(found, truth[brain]), *parts(found[truth[brain] > 0], truth[truth * brain > 0])]
            )
    rows = [(name, *np.mean(own, axis=0)) for name, own in scores.items()]
    names = ("Necrosis", "Enhancing", "Oedema")
    print_table(("Covariance", *names, *(f"{name} within the tumour" for name in names)), rows)

    images, rows = read_folder(data / "ms_lesions", ("t2", "flair")), []
    truth = (read_volume(data / "ms_lesions" / "seg.nii.gz").array > 0).astype(np.uint8)
    for covariance in scores:
        for context in CONTEXTS:
            found = labels_of(
                cluster(images, ClusterSettings(classes=8, covariance=covariance, context=context))
            )
            pieces = sum(ndimage.label(found == label)[1] for label in range(1, 9))
            rows.append((covariance, str(context), dice(one_to_one(found, truth) == 1, truth == 1), pieces))
    print()
    print_table(("Covariance", "Context", "MS lesions", "Connected pieces"), rows)

    phantom, rows = make_stroke_phantom(), []
    for method in ("bayes", "knn", "auto"):
        result = classify(phantom.images, ClassifySettings(method=method), training=example_strokes(phantom))
        tissues = (Tissue.INFARCT, Tissue.PENUMBRA)
        rows.append(
            (method, *(dice(labels_of(result) == each, phantom.mask(each).array) for each in tissues))
        )
    print()
    print_table(("Method", "Infarct core", "Penumbra"), rows)


def integrated(data):
    """Second paper, Table 1 and Figure 2. BraTS has no cysts, so necrosis stands in."""
    three_classes, other, cyst, tumour = np.array([0, 2, 3, 1, 3]), 1, 2, 3
    scores, best = {}, Counter()
    for case in brats_cases(data):
        strokes, truth = (read_volume(case / f"{stem}.nii.gz") for stem in ("strokes", "seg"))
        training, truth = (painted(three_classes[each.array], each) for each in (strokes, truth))
        result = classify(
            read_case(case, "t1c", "t2", "flair"), ClassifySettings(method="integrated"), training=training
        )
        for when, step in (("first", next(result.iterations())), ("last", result)):
            for name, labels in (("Tumour", (tumour, cyst)), ("Cyst", (cyst,))):
                scores.setdefault((name, when), []).append(overlap(step.segmentation, truth, labels))
        names = {leaf.name: leaf.label for leaf in result.classes.leaves}
        for first, second, feature, _ in result.tables["Best features"].rows:
            if names[first] == other:
                best["Tumour" if names[second] == tumour else "Cyst", ":" in feature] += 1
    rows = [
        (
            *key,
            *np.mean(values, axis=0),
            f"{best[key[0], True]} of {best[key[0], True] + best[key[0], False]}",
        )
        for key, values in scores.items()
    ]
    print_table(("Class", "Iteration", *COEFFICIENTS, "A texture is its best feature"), rows)


def best_thresholds(values, truth):
    """The two thresholds, and the order of the tissues, that label the most voxels rightly."""
    levels = np.searchsorted(np.quantile(values, np.linspace(0, 1, 101)[1:-1]), values)
    counts = shared_voxels(levels, truth)
    below = np.vstack([np.zeros_like(counts[0]), counts.cumsum(axis=0)])

    def right(choice):
        (low, high), (first, second, third) = choice
        return (
            below[low, first]
            + below[high, second]
            - below[low, second]
            + below[-1, third]
            - below[high, third]
        )

    choices = (
        (cuts, order) for cuts in combinations(range(len(below)), 2) for order in permutations((1, 2, 3))
    )
    cuts, order = max(choices, key=right)
    return np.take(order, np.searchsorted(cuts, levels, side="right"))


def map_against_thresholds(data):
    """Third paper, Table 1, on eight slices. The truth sets thresholds and names nodes, as a person did."""
    pd, t2 = (image.array for image in read_folder(data / "brainweb", ("pd", "t2")))
    head, scores = read_volume(data / "brainweb" / "truth.nii.gz").array, {}
    for k in range(55, 135, 10):
        brain = np.isin(head[k], (1, 2, 3))
        truth, voxels = head[k][brain], np.transpose([pd[k][brain], t2[k][brain]]).astype(float)
        voxels /= voxels.std(axis=0)
        som = SelfOrganizingMap((5, 5)).fit(voxels)
        found = {
            "Thresholds on PD": best_thresholds(voxels[:, 0], truth),
            "Thresholds on T2": best_thresholds(voxels[:, 1], truth),
            "Map, nodes named": by_majority(som.predict(voxels), truth),
            "Map, nodes merged unaided": one_to_one(som.merge(3).predict(voxels) + 1, truth),
        }
        for name, labels in found.items():
            scores.setdefault(name, []).append([dice(labels == label, truth == label) for label in (3, 2, 1)])
    rows = [(name, *np.mean(values, axis=0), np.mean(values)) for name, values in scores.items()]
    print_table(("Method", "White", "Grey", "CSF", "Mean"), rows)


def tumour_slices(data, aside):
    """Each patient's largest slice, with its lesion."""
    for folder, stem in SLICES.items():
        for case in patients(data / folder, aside):
            image, truth = (read_volume(case / f"{name}.nii.gz") for name in (stem, "seg"))
            k = np.count_nonzero(truth.array, axis=(1, 2)).argmax()
            box = (slice(k, k + 1), *map(slice, image.grid.shape[1:]))
            image = image.crop(box)
            yield folder, image, Lesion.largest(image.grid, truth.array[box] > 0)


def seeds_and_windows(lesion, count):
    """The window is 5-50% wider than it need be."""
    random, points = np.random.default_rng(0), lesion.grid.to_ras(np.argwhere(lesion.mask))
    for seed in lesion.clicks(random, count, 0.4):
        window = 2 * np.abs(points - seed).max() * random.uniform(1.05, 1.5)
        yield {"seeds": [seed], "window": window, "method": "fcm-regions"}


def superposition(data):
    """Fourth paper, Figures 5 and 6: the seed's connected class, and its superposition on the regions."""
    scores = {}
    for aside in (False, True):
        for folder, image, lesion in tumour_slices(data, aside):
            detector = LesionDetector([image])
            for click in seeds_and_windows(lesion, 3):
                found, (seed,) = detector.detect(DetectSettings(**click)), click["seeds"]
                classes, index = found.maps["classes"].array, np.rint(image.grid.to_index(seed)).astype(int)
                own = (classes == classes[tuple(index)]) & Window(seed, click["window"]).holds(image.grid)
                both = [lesion.dice(Volume(joined_to(own, index[None]), image.grid)), lesion.dice(found.mask)]
                for name in (folder, "All"):
                    scores.setdefault((name, "set aside" if aside else "development"), []).append(both)
    rows = [
        (
            *key,
            len(own) // 3,
            *np.mean(own, axis=0),
            *(f"{share:.0%}" for share in np.less(own, 0.2).mean(axis=0)),
        )
        for key, own in sorted(scores.items())
    ]
    print_table(
        ("Slices", "Patients", "Count", "Class", "With regions", "Class < 0.2", "With regions < 0.2"), rows
    )


def fuzzy_settings(data):
    """Fourth paper, Figures 2 to 4, on the patients set aside: features and class counts, and then m."""
    variants = {
        "Intensity, 4 classes": {},
        "With the mean": {"features": ["mean"]},
        "With the variance": {"features": ["variance"]},
        "With variance and location": {"features": ["variance", "location"]},
        "5 classes": {"classes": 5},
        "6 classes": {"classes": 6},
    }
    exponents = {f"m = {m}": {"m": m} for m in (2, 3.5, 6.5, 8.5)} | {"Adaptive": {"adaptive": True}}
    scores, fits = {name: [] for name in variants}, {name: [] for name in exponents}
    for _, image, lesion in tumour_slices(data, aside=True):
        detector, (click,) = LesionDetector([image]), seeds_and_windows(lesion, 1)
        for name, options in variants.items():
            scores[name].append(lesion.dice(detector.detect(DetectSettings(**click, **options)).mask))
        voxels = Scan.from_images([image]).voxels()
        for name, options in exponents.items():
            start = time.process_time()
            model = FuzzyCMeans(4, n_init=1, **options).fit(voxels)
            fits[name].append(
                (model.classification_rates_[-1], model.n_iter_, 1000 * (time.process_time() - start))
            )
    print_table(("Inputs", "Dice"), [(name, np.mean(values)) for name, values in scores.items()])
    print()
    rows = [(name, *np.mean(values, axis=0)) for name, values in fits.items()]
    print_table(("Exponent", "Classification rate", "Iterations", "Processor time (ms)"), rows)


if __name__ == "__main__":
    run_parts(
        __doc__,
        nine_tissues=nine_tissues,
        em_starts=em_starts,
        patients=patients_of_first_paper,
        integrated=integrated,
        map=map_against_thresholds,
        superposition=superposition,
        fuzzy=fuzzy_settings,
    )
