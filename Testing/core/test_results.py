"""Results carry their figures as fields, and their tables show the same."""

import numpy as np
import pytest

import multispectral as ms
from multispectral.phantom import example_strokes

PHANTOM = ms.make_phantom(4.0)


@pytest.fixture(scope="module")
def classified():
    return ms.classify(PHANTOM.images, training=example_strokes(PHANTOM), mask=PHANTOM.brain)


def test_volumes_and_reaches_are_keyed_by_label(classified):
    labels, classes = classified.segmentation.labels.array, classified.tables["Classes"]
    assert classified.volumes_ml == pytest.approx({n: 0.064 * (labels == n).sum() for n in range(1, 8)})
    assert classified.reaches == dict(zip(classes.column("Label"), classes.column("Reach"), strict=True))
    grouped = classified.regrouped(classified.classes.grouped([5, 6], "Core"))
    assert list(grouped.volumes_ml) == [1, 2, 3, 4, 8, 7] and grouped.reaches == classified.reaches


def test_samples_are_values_of_their_own_segments(classified):
    t1, labels = classified.corrected()[0].array, classified.segmentation.labels.array
    for label, values in classified.samples(50).items():
        assert values.shape == (50, 4) and np.isin(values[:, 0], t1[labels == label]).all()


def test_tables_say_which_columns_their_plots_show():
    result = ms.cluster(PHANTOM.images, ms.ClusterSettings(classes="auto", max_classes=3, bias="off"))
    plotted = {title: table for title, table in result.tables.items() if table.plot}
    assert {title: (t.columns[t.plot.across], t.columns[t.plot.up]) for title, t in plotted.items()} == {
        "Description length": ("Classes", "Description length"),
        "Convergence": ("Iteration", "Log-likelihood"),
        "Volumes": ("Name", "Volume (mL)"),
    }


def test_a_comparisons_fields_lie_under_their_headings(classified):
    table = ms.compare(classified.segmentation, PHANTOM.truth)
    assert [pair.dice for pair in table.rows] == table.column("Dice")
    assert [pair.second_ml for pair in table.rows] == table.column("Second (mL)")
