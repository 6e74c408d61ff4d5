import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multispectral import InputError, read_classes, write_classes
from multispectral.tissue.classes import (
    Channel,
    Channels,
    Gaussian,
    Samples,
    classes_from_json,
    classes_to_json,
)
from multispectral.tissue.classes.tree import moved_to

STORED = Path(__file__).parent / "data" / "classes-version-1.json"


@pytest.fixture
def tree():
    return read_classes(STORED)


def test_a_version_1_file_keeps_its_meaning(tree):
    assert [(segment.label, segment.name) for segment in tree.segments()] == [(1, "Normal"), (228, "Lesion")]
    assert tree.columns == ["T2 axial", "adc", "mean:adc:5"]
    assert tree.priors() == pytest.approx({1: 0.9, 2: 0.08, 227: 0.02})
    assert tree[2].description.values[1].tolist() == [420, 380, -4.1]
    assert (tree[227].name, tree[2].reach, tree.subjects) == ("Ödem", "near", 2)
    assert tree.added("New", [0, 0, 0], np.eye(3)).last_label == 231


def test_saving_loses_nothing_but_the_link_to_the_strokes_and_the_files_names(tree, tmp_path):
    write_classes(tree, tmp_path / "classes.json")
    assert classes_to_json(read_classes(tmp_path / "classes.json")) == classes_to_json(
        tree.with_fields(2, segment=None).with_channel_names(["t2", "adc"])
    )
    assert classes_from_json(classes_to_json(tree))[2].segment == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_by_a_windows_editor_open(tmp_path, encoding):
    (tmp_path / "edited.json").write_text(STORED.read_text("utf-8"), encoding, newline="\r\n")
    assert read_classes(tmp_path / "edited.json")[227].name == "Ödem"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 3', "newer release"),
        ("multispectral-classes", "other", "not a class file"),
        ('"prior"', '"priors"', 'unknown key "priors"'),
        ('"label": 227', '"label": 2', "same label"),
        ('"label": 227', '"label": 0', "label must lie"),
        ('"label": 227', '"label": "227"', "whole number"),
        ("[600, 1500, 7]", "[600, NaN, 7]", "Ödem: The mean must be finite"),
        ("[600, 1500, 7]", "[600, 1500]", "2 by 2"),
        ("[900, 0, 0]", "[-900, 0, 0]", "impossible"),
        ("[900, 0, 0]", "[900, 50, 0]", "symmetric"),
        ("[400, 400, -4]", "[400, 400]", "equal length"),
        ('"scale": 50', '"scale": 0', "above zero"),
        ('"role": "t2"', '"role": "t3"', "not a role"),
        ("mean:adc:5", "median:adc:5", "not a feature"),
        ("mean:adc:5", "mean", "in full"),
        ("]]\n}", "", "not a valid class file"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "broken.json").write_text(STORED.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=f"broken.json.*{cause}"):
        read_classes(tmp_path / "broken.json")


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*path, key))


@settings(max_examples=400, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(places_in(json.loads(STORED.read_bytes())))[1:]),
    st.sampled_from([None, True, -1, 10**400, 1e308, "x", "", [], [[]], {}, [None], [{}]]),
)
def test_any_wrong_value_is_refused_or_harmless(path, value):
    content = entry = json.loads(STORED.read_bytes())
    for key in path[:-1]:
        entry = entry[key]
    entry[path[-1]] = value
    try:
        tree = classes_from_json(json.dumps(content))
    except InputError:
        return
    assert not tree.leaves or sum(tree.priors().values()) == pytest.approx(1)


def test_labels_never_drift(tree):
    grouped = tree.grouped([1, 227], "Other")
    assert [node.label for node in grouped.classes] == [231, 228]
    assert [node.label for node in grouped.ungrouped(231).ungrouped(228).classes] == [1, 227, 2]
    assert grouped.removed(231).added("New", [0, 0, 0], np.eye(3)).last_label == 232
    assert [node.label for node in tree.removed(2).removed(227).nodes()] == [1]
    with pytest.raises(InputError, match="inside another"):
        tree.grouped([228, 2], "Loop")


def test_edits_return_a_new_tree(tree):
    edited = tree.renamed(228, "Tumour").recolored(2, (0, 0, 1)).with_reach(228, "everywhere")
    assert (edited[228].name, edited[2].color, edited[227].reach) == ("Tumour", (0, 0, 1), "everywhere")
    assert tree[228].name == "Lesion"
    assert tree.with_prior(228, 0.5).priors() == pytest.approx({1: 0.5, 2: 0.4, 227: 0.1})
    assert tree.with_prior(228, None).priors()[2] == pytest.approx(0.02 / 0.94)
    assert tree.with_gaussian(2, [1, 2, 3], np.eye(3))[2].description.mean.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="one value for each"):
        tree.with_gaussian(2, [1, 2], np.eye(2))


def test_conversion_goes_both_ways(tree):
    assert isinstance(tree.as_samples(1)[1].description, Samples)
    back = tree.as_samples(1).as_gaussian(1)[1].description
    assert isinstance(back, Gaussian)
    np.testing.assert_allclose(back.mean, [300, 800, 0], atol=1e-9)
    np.testing.assert_allclose(back.covariance, tree[1].description.covariance, atol=1e-8)


def test_only_mr_channels_follow_the_scans_scale(tree):
    scan = Channels((Channel("a", "t2", 1000, 100), Channel("b", "adc", 900, 300)), "robust")
    assert moved_to(tree, scan)[227].description.mean.tolist() == [1600, 1500, 7]


def test_channels_are_found_by_role_and_then_by_name(tree):
    assert tree.channels.find_in(["ADC", "x", "scan 4"], [None, "t1", "t2"]) == [2, 0]
    with pytest.raises(InputError, match=r"need the channel T2 axial \(t2\)"):
        tree.channels.find_in(["T2 axial", "adc"], ["flair", "adc"])


def test_pooling_brings_samples_to_one_scale_and_order(tree):
    channels = Channels((Channel("map", "adc", 800, 100), Channel("t2", "t2", 0, 1)), "robust")
    core = replace(tree[2], label=9, name="core", description=Samples([[410, 3, -3.9]]), share=0.05)
    other = replace(tree, channels=channels, classes=(core, replace(core, label=1, name="Cyst")), subjects=1,
                    features=("mean:map:5",))  # fmt: skip
    pooled = tree.pooled(other)
    assert pooled[2].description.values[-1].tolist() == [450, 410, -3.9]
    assert pooled[2].share == pytest.approx(0.03)
    assert (pooled[231].name, pooled[1].name, pooled.subjects) == ("Cyst", "Normal", 3)
