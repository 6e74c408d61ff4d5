"""Groups and priors from settings, moving classes in the tree, and names that are fit to share."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multispectral import (
    ClassifySettings,
    ClusterSettings,
    InputError,
    Volume,
    classify,
    cluster,
    read_classes,
    write_classes,
)
from multispectral.tissue.classes import Channel, Channels, ClassTree, Group

TRUTH = np.repeat([1, 2, 3], 20) * np.ones((40, 1), int)
MASK = Volume.from_array(TRUTH)
THREE = ClusterSettings(classes=3, covariance="full", bias="off", context="off")


def image(name, noise=20, seed=0, scale=100.0, role=None):
    values = scale * TRUTH + np.random.default_rng(seed).normal(0, noise, TRUTH.shape)
    return replace(Volume.from_array(values), name=name, role=role)


def shape(nodes):
    return [shape(node.members) if isinstance(node, Group) else node.label for node in nodes]


@pytest.fixture(scope="module")
def five():
    tree = ClassTree(Channels((Channel("t1"),)))
    for number in range(5):
        tree = tree.added(f"C{number + 1}", [number], [[1]])
    return tree


def test_settings_give_what_editing_the_tree_gives():
    plain = cluster([image("a")], THREE, mask=MASK)
    edited = plain.classes.grouped([2, 3], "Bright").renamed(1, "Dark").with_prior(4, 0.99)
    wishes = {"group": "Bright=2+class 3, Dark=1", "prior": "bright=0.99"}
    found = cluster([image("a")], replace(THREE, **wishes), mask=MASK)
    assert [(item.label, item.name) for item in found.segmentation.segments] == [(1, "Dark"), (4, "Bright")]
    assert np.array_equal(found.segmentation.layers[0], plain.regrouped(edited).segmentation.layers[0])
    assert found.volumes_ml[1] < plain.volumes_ml[1]
    again = classify(
        [image("a")], ClassifySettings(method="bayes", **wishes), classes=plain.classes, mask=MASK
    )
    assert sum(again.classes.priors()[label] for label in (2, 3)) == pytest.approx(0.99)
    assert again.volumes_ml.keys() == {1, 4}


@pytest.mark.parametrize(
    ("wishes", "cause"),
    [
        ({"group": "1+9"}, r"group: there is no class '9'. The classes are Class 1 \(1\)"),
        ({"group": "2"}, "at least two"),
        ({"prior": "0.5"}, "as in 2=0.1"),
        ({"prior": "1=nan"}, "above 0"),
        ({"prior": "1=20%"}, "above 0"),
        ({"prior": "1=0.6,2=0.4"}, "leaves nothing"),
    ],
)
def test_bad_wishes_name_the_cause(wishes, cause):
    with pytest.raises(InputError, match=cause):
        cluster([image("a")], replace(THREE, method="kmeans", **wishes), mask=MASK)


def test_moving_makes_joins_and_dissolves_groups(five):
    pair = five.moved([4], 2)
    assert (shape(pair.classes), pair[6].name) == ([1, [2, 4], 3, 5], "C2 + C4")
    assert shape(pair.moved([1, 5], 6).classes) == [[2, 4, 1, 5], 3]
    assert shape(pair.moved([4], None).classes) == [1, 2, 3, 5, 4]
    assert shape(pair.moved([6, 2], 5).classes) == [1, 3, [5, [2, 4]]]
    with pytest.raises(InputError, match="into itself"):
        pair.moved([6], 2)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(moves=st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), max_size=8))
def test_no_moves_lose_a_class_or_change_a_prior(five, moves):
    tree = five
    for first, second in moves:
        labels = [node.label for node in tree.nodes()]
        try:
            tree = tree.moved([labels[first % len(labels)]], [*labels, None][second % (len(labels) + 1)])
        except InputError as error:
            assert "into itself" in str(error)
    assert tree.priors() == pytest.approx(five.priors())
    assert all(len(node.members) > 1 for node in tree.nodes() if isinstance(node, Group))


@pytest.mark.parametrize("roles", [(None, None), ("t1", "t2"), ("t2", "t2")])
@pytest.mark.parametrize("names", [("Smith_1234", "Smith-Jones scan"), ("Smith_t1", "\u674e t2")])
def test_a_class_file_has_no_file_name_and_still_finds_its_channels(tmp_path, names, roles):
    images = [image(names[0], 10, role=roles[0]), image(names[1], 10, 1, -50.0, roles[1])]
    features = [f"mean:{names[0]}:3"]
    found = cluster(images, replace(THREE, method="kmeans", features=features), mask=MASK)
    write_classes(found.classes, tmp_path / "a.json")
    text = (tmp_path / "a.json").read_text()
    assert "smith" not in text.lower() and "674e " not in text and '1234"' not in text
    saved = read_classes(tmp_path / "a.json")
    write_classes(saved, tmp_path / "b.json")
    assert (tmp_path / "b.json").read_text() == text
    assert found.classes.pooled(saved).subjects == saved.pooled(found.classes).subjects == 2
    again = classify(images[::-1], ClassifySettings(bias="off", features=features), classes=saved, mask=MASK)
    assert np.mean(again.segmentation.layers[0][0] == TRUTH) > 0.98
