"""The shipped weights on every kind of generated lesion, from seeds that training does not use."""

from itertools import islice

import numpy as np
import pytest
from scipy import ndimage

from multispectral import DetectSettings, LesionDetector, Volume
from Training.generator.canvas import Canvas, Dice
from Training.generator.cases import KINDS, make_case
from Training.generator.heads import Head
from Training.lesion_examples import corrected, examples

SEEDS = range(1000, 1011)
FALLS_SHORT = {("plaque", False): "a click scores 0.72, and a box 0.75"}


@pytest.fixture(scope="module")
def head():
    return Head.from_phantom()


def scan(head, kind, sequences, seed, flat=False):
    dice, canvases = Dice(seed), []

    def frame(core_mm, whole_mm):
        span = np.clip(3 * whole_mm, 70, 170)
        shape, spacing = ((3, 160, 160), (1, span / 160, span / 160)) if flat else ((64,) * 3, span / 64)
        canvases.append(Canvas(dice, shape, spacing, (0, 4, -3), flat))
        return canvases[0]

    case = make_case(KINDS[kind], sequences.split(), dice, frame, head)
    pairs = zip(case.images, case.sequences, strict=True)
    spacing = canvases[0].spacing
    return [
        Volume.from_array(image, spacing, role=None if role == "any" else role) for image, role in pairs
    ], case


def scores(images, truth, target):
    """The Dice of a click at the deepest voxel, and of a box on the largest slice."""
    pieces, _ = ndimage.label(truth > truth.max() / 2)
    lesion, grid = pieces == np.bincount(pieces[pieces > 0]).argmax(), images[0].grid
    deepest = np.unravel_index(ndimage.distance_transform_edt(lesion).argmax(), lesion.shape)
    k = lesion.sum(axis=(1, 2)).argmax()
    area = np.argwhere(lesion[k])
    box = grid.to_ras([[k, *area.min(axis=0) - 0.5], [k, *area.max(axis=0) + 0.5]])
    detector = LesionDetector(images)
    marks = [{"seeds": [grid.to_ras(deepest)]}, {"box": box}]
    masks = [detector.detect(DetectSettings(**mark, target=target)).mask.array > 0 for mark in marks]
    return [2 * (mask & lesion).sum() / (mask.sum() + lesion.sum()) for mask in masks]


@pytest.mark.parametrize("flat", [False, True], ids=["volume", "slice"])
@pytest.mark.parametrize(
    ("kind", "sequences", "target"),
    [
        ("glioblastoma", "t1 t1c t2 flair", "whole"),
        ("glioblastoma", "t1 t1c t2 flair", "core"),
        ("glioblastoma", "t1c", "core"),
        ("low-grade glioma", "flair", "whole"),
        ("cavity", "t1 t1c t2 flair", "core"),
        ("metastasis", "t1c", "core"),
        ("meningioma", "t1c", "core"),
        ("pituitary adenoma", "t1c", "core"),
        ("infarct", "dwi adc", "whole"),
        ("plaque", "flair", "whole"),
        ("lung tumour", "ct", "whole"),
        ("organ tumour", "ct", "whole"),
        ("soft tissue tumour", "t2", "whole"),
        ("soft tissue tumour", "pet", "whole"),
        ("plain shape", "any", "whole"),
    ],
)
def test_each_kind_is_outlined_from_a_click_and_from_a_box(head, kind, sequences, target, flat, request):
    if reason := FALLS_SHORT.get((kind, flat)):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    cases = [scan(head, kind, sequences, seed, flat) for seed in SEEDS]
    click, box = np.median([scores(images, getattr(case, target), target) for images, case in cases], axis=0)
    # Tumours of the body may be as dense as what they touch.
    least_click, least_box = (0.6, 0.78) if kind.endswith("tumour") else (0.75, 0.8)
    assert click > least_click
    assert box > least_box


@pytest.mark.xfail(reason="a thin enhancing rim comes out too thick", raises=AssertionError)
def test_the_parts_of_a_glioblastoma(head):
    overlaps = []
    for seed in SEEDS:
        images, case = scan(head, "glioblastoma", "t1 t1c t2 flair", seed)
        click = images[0].grid.to_ras(ndimage.center_of_mass(case.core))
        labels = (
            LesionDetector(images).detect(DetectSettings(seeds=[click], target="parts")).segmentation.labels
        )
        pairs = [(labels.array == 1, case.enhancing > 0.5), (np.isin(labels.array, (1, 2)), case.core > 0.5)]
        overlaps.append([2 * (found & true).sum() / (found.sum() + true.sum()) for found, true in pairs])
    assert (np.median(overlaps, axis=0) > [0.7, 0.8]).all()


@pytest.mark.parametrize("shape", [(40, 40, 40), (1, 96, 96)])
def test_examples_repeat_from_their_seed_and_corrections_tell_the_truth(head, shape):
    first, second = (list(islice(examples(Dice(1000), [head], shape), 20)) for _ in range(2))
    for one, other in zip(first, second, strict=True):
        assert all(np.array_equal(one.maps[name], other.maps[name]) for name in one.maps)
        assert all(np.isfinite(values).all() for values in one.maps.values())
        if one.present and (more := corrected(one, np.roll(one.target > 0.5, 5, axis=2), Dice(1001))):
            assert (more.target[more.marks.inside] > 0.5).all()
            assert (more.target[more.marks.outside] <= 0.5).all()
