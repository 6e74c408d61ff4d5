"""The texture maps' speed, and the integrated loop with each step on and off."""

import numpy as np
from common import BRATS_TARGETS, brats_cases, dice, print_table, read_brats, run_parts, timed

from multispectral import ClassifySettings, Volume, classify, compare, read_segmentation
from multispectral.features.texture import fractal_dimension, hurst_exponent
from multispectral.image.scan import Scan
from multispectral.phantom import WHOLE, Tissue, example_strokes, make_phantom
from multispectral.workflows.classify import ScanClassifier

COEFFICIENTS = ["Jaccard", "Dice", "Sokal-Sneath", "Rogers-Tanimoto"]
# Neighbours in this order share their bias field and texture maps.
VARIANTS = {
    "Every step": {},
    "No selection (all 12 features)": {"selection": False},
    "No adaptation": {"adaptation": False},
    "No context": {"context": "off"},
    "No texture": {"texture": False},
    "No bias field": {"bias": "off"},
    "No step": {"selection": False, "adaptation": False, "context": "off", "texture": False, "bias": "off"},
}


def speed(data):
    """One BraTS channel."""
    scan = Scan.from_images(read_brats(brats_cases(data)[0]))
    arguments = (scan.channels[-1], scan.mask, scan.grid.spacing)
    maps = {"Fractal dimension": fractal_dimension, "Hurst exponent": hurst_exponent}
    print_table(
        ["Map", "Seconds"], [[name, timed(lambda f=f: f(*arguments), 3)[1]] for name, f in maps.items()]
    )


def phantom(data):
    """Dice from the example strokes, under a 40% field."""
    head = make_phantom(field=0.4)
    training, rows = example_strokes(head), []
    for name, switches in VARIANTS.items():
        result = classify(head.images, ClassifySettings(method="integrated", **switches), training=training)
        labels = result.segmentation.layers[0]
        targets = (WHOLE, [Tissue.CYST])
        rows.append([name, *(dice(np.isin(labels, target), head.mask(*target).array) for target in targets)])
    print_table(["Steps", "Tumour", "Cyst"], rows)


def brats(data):
    """Means over all cases, from the simulated strokes, as whole / core."""
    variants = {
        name: ClassifySettings(method="integrated", **switches) for name, switches in VARIANTS.items()
    }
    variants["Method auto"] = ClassifySettings()
    variants["Method auto with texture"] = ClassifySettings(features=("fractal", "hurst"))
    scores = {name: [] for name in variants}
    with_texture = 0
    for case in brats_cases(data):
        classifier = ScanClassifier(read_brats(case))
        training, truth = (read_segmentation(case / f"{stem}.nii.gz") for stem in ("strokes", "seg"))
        for name, settings in variants.items():
            result = classifier.classify(settings, training=training)
            scores[name].append(
                [overlap(result.segmentation, truth, target) for target in BRATS_TARGETS.values()]
            )
            if name == "Every step":
                with_texture += ":" in result.tables["Iterations"].column("Features")[-1]
    rows = [
        [name, *(f"{whole:.3f} / {core:.3f}" for whole, core in np.mean(values, axis=0).T)]
        for name, values in scores.items()
    ]
    print_table(["Steps", *COEFFICIENTS], rows)
    print(f"\nKLD chose a texture in {with_texture} of {len(brats_cases(data))} cases.")


def overlap(found, truth, labels):
    table = compare(*(Volume(np.isin(each.layers[0], labels), each.grid) for each in (found, truth)))
    return [table.column(name)[0] for name in COEFFICIENTS]


if __name__ == "__main__":
    run_parts(__doc__, speed=speed, phantom=phantom, brats=brats)
