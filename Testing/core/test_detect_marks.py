"""Boxes, strokes, parts and the PET threshold."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import DetectSettings, Grid, InputError, LesionDetector, Volume, detect
from multispectral.phantom import CORE, WHOLE, Tissue, make_phantom

CENTRE = np.array([32, 18, 18])


def dice(first, second):
    return 2 * ((first > 0) & (second > 0)).sum() / ((first > 0).sum() + (second > 0).sum())


def offsets(grid, point):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) - point


def distances(grid, point):
    return np.linalg.norm(offsets(grid, point), axis=-1)


def corners(mask, grid, axis=None):
    """Of the box around the mask, or of the rectangle on its largest slice across `axis`."""
    voxels = np.argwhere(mask)
    if axis is not None:
        voxels = voxels[voxels[:, axis] == np.bincount(voxels[:, axis]).argmax()]
    slack = 0.8 * (np.arange(3) != axis)
    return grid.to_ras([voxels.min(axis=0) - slack, voxels.max(axis=0) + slack])


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.0)


@pytest.fixture(scope="module")
def detector(phantom):
    return LesionDetector(phantom.images)


@pytest.mark.parametrize("axis", [0, 1, 2, None])
@pytest.mark.parametrize(("target", "labels"), [("whole", WHOLE), ("core", CORE)])
def test_a_box_needs_no_seed(phantom, detector, axis, target, labels):
    truth = phantom.mask(*labels)
    box = corners(truth.array, truth.grid, axis)
    result = detector.detect(DetectSettings(box=box, target=target))
    assert dice(result.mask.array, truth.array) > 0.9
    assert np.array_equal(
        detector.detect(DetectSettings(box=box[::-1], target=target)).mask.array, result.mask.array
    )


def test_the_outline_stays_in_a_3d_box(detector):
    mask = detector.detect(DetectSettings(box=[CENTRE - 14, CENTRE + 14])).mask
    assert 12 < np.abs(offsets(mask.grid, CENTRE))[mask.array > 0].max() <= 14


def test_a_rectangle_dragged_in_an_axial_view_of_an_oblique_scan():
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xz", [20, 15], degrees=True).as_matrix() * [1, 1, 2]
    grid = Grid((40, 80, 80), matrix)
    centre = grid.to_ras([20, 40, 40])
    ball = distances(grid, centre) < 14
    image = Volume(100 + 80 * ball + np.random.default_rng(0).normal(0, 8, grid.shape), grid)
    half = np.array([15, 15, 0])
    assert dice(detect([image], DetectSettings(box=[centre - half, centre + half])).mask.array, ball) > 0.92


@pytest.mark.parametrize(
    "marks", [{"box": [(-40, 10, 25), (-20, 30, 25)]}, {"seeds": [(-30, 20, 25), (-30, 24, 25)]}], ids=str
)
def test_a_box_or_a_second_mark_gives_an_outline_even_in_normal_tissue(detector, marks):
    assert "Draw a box" in detector.detect(DetectSettings(seeds=[(-30, 20, 25)])).warnings[0]
    result = detector.detect(DetectSettings(**marks))
    assert result.found
    assert result.mask.array.sum() > 2


def test_a_click_beside_the_mark_that_finds_a_lesion_stays_one_voxel(phantom, detector):
    alone = detector.detect(DetectSettings(seeds=[CENTRE]))
    result = detector.detect(DetectSettings(seeds=[(-30, 20, 25), CENTRE]))
    assert (result.mask.array != alone.mask.array).sum() == 1
    assert "No lesion stands out" in result.warnings[0]


@pytest.mark.parametrize("kind", ["scribble", "lasso"])
def test_strokes_alone_give_the_lesion(phantom, detector, kind):
    truth = phantom.mask(*WHOLE)
    k, j, _ = np.rint(truth.grid.to_index(CENTRE)).astype(int)
    marks = np.zeros(truth.grid.shape, np.uint8)
    where = np.s_[k, j] if kind == "scribble" else np.s_[k]
    marks[where] = ndimage.binary_erosion(truth.array)[where]
    result = detector.detect(DetectSettings(), marks=Volume(marks, truth.grid))
    assert dice(result.mask.array, truth.array) > 0.9


def test_strokes_on_another_grid_are_placed_by_position(phantom, detector):
    fine = Grid((1, 20, 20), np.eye(4) + np.outer([*(CENTRE - [10, 10, 0]), 0], [0, 0, 0, 1]))
    result = detector.detect(DetectSettings(), marks=Volume(np.ones(fine.shape), fine))
    assert dice(result.mask.array, phantom.mask(*WHOLE).array) > 0.9


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.tuples(*[st.integers(-30, 30)] * 3), st.integers(1, 7), st.sampled_from([1, 2])),
        max_size=4,
    )
)
def test_every_painted_voxel_ends_on_its_side(phantom, detector, dabs):
    grid = phantom.brain.grid
    marks = np.zeros(grid.shape, np.uint8)
    for offset, radius, side in dabs:
        marks[distances(grid, CENTRE + offset) <= radius] = side
    marks[distances(grid, CENTRE) < 2] = 1
    mask = detector.detect(DetectSettings(seeds=[CENTRE]), marks=Volume(marks, grid)).mask.array
    assert mask[marks == 1].all()
    assert not mask[marks == 2].any()


def test_a_correction_changes_the_outline_near_itself_whatever_came_before(phantom, detector):
    marks = DetectSettings(seeds=[CENTRE])
    before = detector.detect(marks).mask
    for kind, offset in [("exclusions", (0, 0, 19)), ("seeds", (-2, 36, 0)), ("exclusions", (0, 14, -12))]:
        marks = replace(marks, **{kind: [*getattr(marks, kind), CENTRE + offset]})
        after = detector.detect(marks).mask
        assert 2 < distances(after.grid, CENTRE + offset)[after.array != before.array].max() < 33
        before = after
    reordered = replace(marks, exclusions=marks.exclusions[::-1])
    assert np.array_equal(detect(phantom.images, reordered).mask.array, before.array)


@pytest.mark.parametrize("scale", [0.1, 3])
def test_the_same_voxels_give_the_same_outline_at_any_scale(phantom, detector, scale):
    grid = Grid(phantom.brain.grid.shape, np.diag([scale, scale, scale, 1]) @ phantom.brain.grid.ijk_to_ras)
    point = phantom.brain.grid.to_ras(np.rint(phantom.brain.grid.to_index(CENTRE)))
    result = detect(
        [replace(image, grid=grid) for image in phantom.images], DetectSettings(seeds=[scale * point])
    )
    assert np.array_equal(result.mask.array, detector.detect(DetectSettings(seeds=[point])).mask.array)


@pytest.mark.parametrize("diameter", [3, 5, 8])
def test_a_small_metastasis_with_the_skull_on(diameter, healthy_t1c):
    grid = healthy_t1c.grid
    point = grid.to_ras(np.rint(grid.to_index((28, 10, 22))))
    lesion = distances(grid, point) <= diameter / 2
    share = ndimage.gaussian_filter(lesion.astype(np.float32), 0.45)
    image = replace(healthy_t1c, array=healthy_t1c.array + 650 * share)
    assert dice(detect([image], DetectSettings(seeds=[point])).mask.array, lesion) >= 0.8


@pytest.fixture(scope="module")
def healthy_t1c():
    return make_phantom(1.0, tumor=False).images[1]


def test_parts_divide_the_whole(phantom, detector):
    result = detector.detect(DetectSettings(seeds=[phantom.seed], target="parts"))
    parts = result.segmentation
    assert [segment.name for segment in parts.segments] == [
        "Enhancing tumour",
        "Necrosis or cavity",
        "Oedema",
    ]
    for segment, tissue in zip(
        parts.segments, (Tissue.ENHANCING_TUMOUR, Tissue.NECROSIS, Tissue.OEDEMA), strict=True
    ):
        assert dice(parts.mask(segment).array, phantom.mask(tissue).array) > 0.8
    assert np.array_equal(
        parts.labels.array > 0, detector.detect(DetectSettings(seeds=[phantom.seed])).mask.array
    )


def test_t1c_alone_gives_the_core_and_says_so(phantom):
    result = detect(phantom.images[1:2], DetectSettings(seeds=[phantom.seed]))
    assert dice(result.mask.array, phantom.mask(*CORE).array) > 0.9
    assert "Oedema cannot be seen" in result.warnings[0]


def test_further_images_join_the_four_that_the_network_knows(phantom):
    random = np.random.default_rng(0)
    more = [
        Volume(image.array + random.normal(0, 30, image.grid.shape), image.grid) for image in phantom.images
    ]
    result = detect([*phantom.images, *more], DetectSettings(seeds=[phantom.seed]))
    assert dice(result.mask.array, phantom.mask(*WHOLE).array) > 0.9


def test_an_image_that_ends_within_the_lesion_is_named(phantom):
    top = round(phantom.brain.grid.to_index(CENTRE)[0]) + 5
    short = replace(phantom.images[2].crop(np.s_[:top, :, :]), source="short T2")
    result = detect([phantom.images[3], short], DetectSettings(seeds=[CENTRE]))
    assert result.mask.array[top:].any()
    assert "short T2 has no data" in result.warnings[0]


@pytest.fixture(scope="module")
def pet():
    """A tumour of peak 10 at the origin, and 60 mm from it a bladder of peak 50."""
    grid = Grid((40, 44, 60), np.diag([3.0, 3, 3, 1]) - np.outer([75, 66, 60, 0], [0, 0, 0, 1]))
    tumour, bladder = (np.exp(-0.5 * (distances(grid, (r, 0, 0)) / 9) ** 2) for r in (0, 60))
    return Volume(np.maximum(np.maximum(10 * tumour, 50 * bladder), 0.3), grid, role="pet")


@pytest.mark.parametrize("percent", [10, 41, 70])
@pytest.mark.parametrize("marks", [{"seeds": [(3, 3, 0)]}, {"box": [(-24, -24, -24), (24, 24, 24)]}], ids=str)
def test_percent_of_max_is_the_plain_threshold(pet, percent, marks):
    result = detect([pet], DetectSettings(**marks, percent_of_max=percent))
    radius = 9 * np.sqrt(-2 * np.log(percent / 100))
    assert np.array_equal(result.mask.array, distances(pet.grid, 0) <= radius)


def test_an_exclusion_parts_a_hot_spot_from_its_neighbour(pet):
    marks = DetectSettings(seeds=[(0, 0, 0)], percent_of_max=2)
    assert detect([pet], marks).mask.array.all()
    mask = detect([pet], replace(marks, exclusions=[(60, 0, 0)])).mask
    assert np.array_equal(mask.array, offsets(pet.grid, 0)[..., 0] < 30)


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"box": [CENTRE]}, "two opposite corners"),
        ({"box": [CENTRE, CENTRE]}, "line or a point"),
        ({"box": [(500, 0, 0), (520, 20, 0)]}, "box lies outside"),
        ({"box": [(-1e300, -1e300, 0), (1e300, 1e300, 0)]}, "box lies outside"),
        ({"box": [CENTRE - 9, CENTRE + 9], "method": "fcm-regions"}, "no box"),
        ({"seeds": [CENTRE], "percent_of_max": 0}, "percent_of_max must be"),
        ({"seeds": [CENTRE], "percent_of_max": 40, "target": "parts"}, "no parts"),
    ],
)
def test_bad_marks_are_refused(detector, marks, message):
    with pytest.raises(InputError, match=message):
        detector.detect(DetectSettings(**marks))


@pytest.mark.parametrize(
    ("value", "shift", "message"),
    [(3, 0, "holds 3"), (0.5, 0, "fractions"), (2, 0, "Give a seed"), (1, 900, "outside")],
)
def test_bad_labelmaps_are_refused(detector, value, shift, message):
    grid = Grid((2, 2, 2), np.eye(4) + np.outer([shift, 0, 0, 0], [0, 0, 0, 1]))
    with pytest.raises(InputError, match=message):
        detector.detect(DetectSettings(), marks=Volume(np.full(grid.shape, value), grid))


def test_parts_need_contrast_agent(phantom):
    with pytest.raises(InputError, match="contrast agent"):
        detect(phantom.images[2:], DetectSettings(seeds=[CENTRE], target="parts"))


@pytest.mark.parametrize("half", [(25, 1, 0), (12, 12, 1), (1, 1, 0)])
def test_thin_and_tiny_boxes_give_an_outline_within_them(detector, half):
    middle = detector.detect(DetectSettings(seeds=[CENTRE])).mask.grid.to_ras([48, 43, 27])
    result = detector.detect(DetectSettings(box=[middle - half, middle + half]))
    assert result.found
    assert (
        np.abs(offsets(result.mask.grid, middle))[48][result.mask.array[48] > 0] <= np.add(half, 0.01)
    ).all()


@pytest.mark.parametrize("degrees", [20, 45])
def test_a_square_in_the_patients_axes_on_an_image_turned_in_its_plane(degrees):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    grid = Grid((48, 64, 64), matrix)
    centre, half = grid.to_ras([24, 32, 32]), np.array([10, 10, 0])
    ball = distances(grid, centre) < 9
    image = Volume(100 + 80 * ball + np.random.default_rng(0).normal(0, 8, grid.shape), grid)
    assert dice(detect([image], DetectSettings(box=[centre - half, centre + half])).mask.array, ball) > 0.92


@pytest.mark.parametrize("method", ["auto", "fcm-regions"])
def test_a_further_seed_in_air_is_refused(phantom, detector, method):
    with pytest.raises(InputError, match="in air"):
        detector.detect(DetectSettings(seeds=[CENTRE, phantom.brain.grid.to_ras([48, 4, 4])], method=method))


def test_many_marks_that_agree_crowd_out_no_lesion_and_a_seed_overrules_a_stroke(phantom, detector):
    settings = DetectSettings(seeds=[CENTRE, (-30, -44, 18)])
    marks = Volume(np.zeros(phantom.brain.grid.shape, np.uint8), phantom.brain.grid)
    marks.array[5:7, 10:90:8, 10:70:8] = 2
    assert np.array_equal(
        detector.detect(settings, marks=marks).mask.array, detector.detect(settings).mask.array
    )
    seed = tuple(np.rint(marks.grid.to_index(CENTRE)).astype(int))
    marks.array[seed] = 2
    assert detector.detect(settings, marks=marks).mask.array[seed]


def test_a_threshold_heeds_every_mark_and_floods_from_none(pet):
    def mask(**marks):
        return detect([pet], DetectSettings(**marks, percent_of_max=41)).mask.array

    tumour, bladder = mask(seeds=[(0, 0, 0)]), mask(seeds=[(60, 0, 0)])
    assert np.array_equal(mask(seeds=[(0, 0, 0)], exclusions=[(0, 15, 0)]), tumour)
    assert np.array_equal(mask(box=[(-21, -21, 0), (21, 21, 0)], seeds=[(60, 0, 0)]), tumour | bladder)
    even = replace(pet, array=np.random.default_rng(0).normal(5, 0.2, pet.grid.shape))
    assert not detect([even], DetectSettings(seeds=[(0, 0, 0)], percent_of_max=41)).found
