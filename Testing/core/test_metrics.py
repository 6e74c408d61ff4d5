import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import distance

from multispectral import InputError, Segment, Segmentation, Volume, compare
from multispectral.image.resampling import resample_labels
from multispectral.settings.compare import CompareSettings
from sample_files import AXIS_ORDERS, lopsided, three_tissues


def rows(first, second, **options):
    table = compare(first, second, CompareSettings(**options))
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def ball(radius, spacing=1.0, side=40):
    squares = sum(np.square((axis - (side - 1) / 2) * spacing) for axis in np.indices((side,) * 3))
    return Volume.from_array(squares < radius**2, spacing)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999), spacing=st.tuples(*[st.sampled_from([0.5, 1, 3])] * 3), flat=st.booleans())
def test_every_figure_matches_scipy(seed, spacing, flat):
    shape = (13, 14) if flat else (6, 13, 14)
    spacing = spacing[: len(shape)]
    fields = (ndimage.gaussian_filter(noise, 1) for noise in np.random.default_rng(seed).random((2, *shape)))
    first, second = (field > np.median(field) for field in fields)
    (row,) = rows(Volume.from_array(first, spacing), Volume.from_array(second, spacing), tolerance=1.5)

    for name, measure in [
        ("Dice", distance.dice),
        ("Jaccard", distance.jaccard),
        ("Sokal-Sneath", distance.sokalsneath),
        ("Rogers-Tanimoto", distance.rogerstanimoto),
    ]:
        assert row[name] == pytest.approx(1 - measure(first.ravel(), second.ravel()))
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (first, second)]
    directed = [ndimage.distance_transform_edt(~goal, spacing)[start] for start, goal in (edges, edges[::-1])]
    assert row["Hausdorff 95% (mm)"] == pytest.approx(max(np.percentile(side, 95) for side in directed))
    assert row["Surface Dice"] == pytest.approx(np.mean(np.concatenate(directed) <= 1.5))
    assert row["First (mL)"] == pytest.approx(first.sum() * math.prod(spacing) / 1000)


def test_nested_balls():
    (row,) = rows(ball(10), ball(15))
    assert row["Dice"] == pytest.approx(2 * 10**3 / (10**3 + 15**3), abs=0.01)
    assert row["Hausdorff 95% (mm)"] == pytest.approx(5, abs=0.7)
    assert row["Second (mL)"] == pytest.approx(4 / 3 * math.pi * 1.5**3, rel=0.02)
    assert (row["Surface Dice"], rows(ball(10), ball(15), tolerance=6)[0]["Surface Dice"]) == (0, 1)


@pytest.mark.parametrize("order", AXIS_ORDERS[::7])
def test_axis_order_does_not_matter(order):
    volume = Volume(lopsided().array % 3, lopsided(order).grid)
    turned = Volume(resample_labels(volume, volume.grid.canonical()), volume.grid.canonical())
    assert [(row["Dice"], row["Hausdorff 95% (mm)"]) for row in rows(volume, turned)] == [(1, 0)] * 2


def test_a_cropped_first_file_does_not_hide_the_rest_of_the_second():
    cropped = ball(10).crop((slice(10, 30),) * 3)
    for name in ("Dice", "Hausdorff 95% (mm)", "Second (mL)"):
        assert rows(cropped, ball(15))[0][name] == rows(ball(10), ball(15))[0][name]


def test_labels_in_only_one_file_score_zero():
    first, second = rows(Volume.from_array([[1, 1, 0]]), Volume.from_array([[0, 227, 227]]))
    assert (first["Label"], first["Dice"], second["Label"], second["First (mL)"]) == (1, 0, 227, 0)
    assert math.isnan(first["Hausdorff 95% (mm)"])


def test_pairing_by_name_overlap_or_as_one_mask():
    _, truth = three_tissues()
    shuffled = Volume(np.uint8([0, 3, 1, 2])[truth.array], truth.grid)

    def named(volume, names):
        segments = [Segment(value, name, (0, 0, 0)) for value, name in enumerate(names, 1)]
        return Segmentation([volume.array], volume.grid, segments)

    assert [row["Dice"] for row in rows(truth, shuffled)] == [0, 0, 0]
    assert [row["Dice"] for row in rows(truth, shuffled, pairing="overlap")] == [1, 1, 1]
    assert [row["Dice"] for row in rows(truth, shuffled, pairing="merged")] == [1]
    assert [row["Dice"] for row in rows(named(truth, "abc"), named(shuffled, "BCA"))] == [1, 1, 1]


def test_volumes_elsewhere_and_images_are_refused():
    whole = ball(30)
    with pytest.raises(InputError, match="does not overlap"):
        compare(*(whole.crop((cut, slice(None), slice(None))) for cut in (slice(20), slice(20, None))))
    with pytest.raises(InputError, match="Is it an image"):
        compare(Volume.from_array(np.arange(900).reshape(30, 30)), whole)


@pytest.mark.parametrize(("value", "dice"), [(255, [1]), (2, [0, 0])])
def test_a_mask_of_255_is_a_mask_but_another_label_is_another_tissue(value, dice):
    inside = np.pad(np.ones((2, 3, 4), np.uint8), 2)
    assert compare(Volume.from_array(inside), Volume.from_array(inside * value)).column("Dice") == dice
