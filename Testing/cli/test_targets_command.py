"""`anatomy` and `targets`, as a user would run them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import multispectral
from multispectral import radiotherapy, read_mask, read_segmentation, write_segmentation, write_volume
from multispectral.cli import main
from multispectral.phantom import CORE


@pytest.fixture(scope="module")
def phantom():
    return multispectral.make_phantom(2.0)


@pytest.fixture(autouse=True)
def files(phantom, tmp_path, monkeypatch):
    """A planning CT, and an MR with its GTV that lie elsewhere."""
    monkeypatch.chdir(tmp_path)
    motion = np.eye(4)
    motion[:3] = np.column_stack([Rotation.from_rotvec((0.1, 0.05, -0.1)).as_matrix(), (8, -9, 16)])
    radiotherapy.write_ct_series(phantom.ct, "ct")
    for name, volume in (("t1c", phantom.images[1]), ("gtv", phantom.mask(*CORE))):
        write_volume(radiotherapy.moved(volume, motion), f"{name}.nrrd")


def run(command):
    return main(command.split())


def test_one_command_goes_from_an_outline_on_the_mr_to_a_structure_set(phantom, capsys):
    command = (
        "targets gtv.nrrd --image t1c.nrrd --planning ct -o t.seg.nrrd --ctv-mm 25 --rtstruct t.dcm --organs"
    )
    assert run(command) == 0
    gtv, ctv = (read_mask(f"t.seg.nrrd#{name}", uncropped=True).array > 0 for name in ("GTV", "CTV"))
    truth = phantom.mask(*CORE).array
    assert 2 * (gtv & truth).sum() / (gtv.sum() + truth.sum()) > 0.95
    plain = ndimage.distance_transform_edt(~gtv, 2) <= 25
    right, _, up = np.moveaxis(phantom.ct.grid.to_ras(np.moveaxis(np.indices(gtv.shape), 0, -1)), -1, 0)
    for forbidden in (phantom.ct.array >= 300, (right < -2) & (up > 34)):
        assert (plain & forbidden).any()
        assert not (ctv & forbidden).any()
    names = [item.ROIName for item in pydicom.dcmread("t.dcm").StructureSetROISequence]
    assert names[:4] == ["GTV", "CTV", "PTV", "Brain"]
    assert "was aligned to" in "".join(capsys.readouterr())


def test_the_command_and_python_give_the_same_voxels_and_an_edited_anatomy_others():
    assert (
        run("targets gtv.nrrd --image t1c.nrrd -o a.seg.nrrd --ctv-mm 25 --save-anatomy head.seg.nrrd") == 0
    )
    assert run("anatomy t1c.nrrd -o alone.seg.nrrd") == 0
    head = read_segmentation("head.seg.nrrd")
    assert np.array_equal(head.layers, read_segmentation("alone.seg.nrrd").layers)
    settings = multispectral.GuidelineSettings(ctv_mm=25)
    targets = multispectral.make_targets(
        [read_mask("gtv.nrrd")], multispectral.read_volume("t1c.nrrd"), settings
    )
    assert np.array_equal(read_segmentation("a.seg.nrrd").layers, targets.segmentation.layers)
    write_segmentation(replace(head, segments=head.segments[:5]), "edited.seg.nrrd")
    assert run("targets gtv.nrrd --image t1c.nrrd -o b.seg.nrrd --ctv-mm 25 --anatomy edited.seg.nrrd") == 0
    assert read_mask("b.seg.nrrd#CTV").array.sum() > targets.ctv.mask.array.sum() + 20


def test_targets_run_in_a_cohort():
    Path("cases.csv").write_text("case,gtv,image\nA,gtv.nrrd,t1c.nrrd\n")
    assert run("batch cases.csv -o out --job targets") == 0
    assert [part.name for part in read_segmentation("out/A/targets.seg.nrrd").segments] == [
        "GTV",
        "CTV",
        "PTV",
    ]


@pytest.mark.parametrize("outputs", ["-o t.nii.gz", "-o t.nrrd", "-o t.seg.nrrd --save-anatomy head.nii.gz"])
def test_nested_structures_are_never_written_as_hollow_shells(outputs, capsys):
    assert run(f"targets gtv.nrrd --image t1c.nrrd {outputs}") == 2
    assert "hollow" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["ct", "gtv.nrrd", "t1c.nrrd"]


def test_each_target_is_whole_in_a_nifti_of_its_own():
    assert run("targets gtv.nrrd --image t1c.nrrd --guideline none -o t.seg.nrrd --masks masks") == 0
    gtv, ctv, ptv = (read_mask(f"masks/{name}.nii.gz").array for name in ("GTV", "CTV", "PTV"))
    assert np.array_equal(gtv, read_mask("gtv.nrrd").array)
    assert ctv[ndimage.distance_transform_edt(~gtv, 2) <= 15].all()
    assert np.array_equal(ptv, read_mask("t.seg.nrrd#PTV", uncropped=True).array)
    assert ptv[ctv].all()


@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd", ".mha"])
@pytest.mark.parametrize("beside_a_lesion", [False, True])
def test_no_margin_grows_from_a_click_that_found_nothing(ending, beside_a_lesion, capsys):
    k, j, i = np.ogrid[:40, :80, :80]
    lesion = (k - 20) ** 2 + (j - 20) ** 2 + (i - 20) ** 2 < 64
    noise = np.random.default_rng(0).normal(100, 3, lesion.shape)
    write_volume(multispectral.Volume.from_array(noise + 80 * lesion), "flair.nii")
    seeds = "--seed -20 -20 20 " * beside_a_lesion + "--seed -65 -65 20"
    assert run(f"detect flair.nii {seeds} -o found{ending}") == 0
    assert "No lesion stands out" in "".join(capsys.readouterr())
    for command in ("margin {} --mm 5", "margin {} --mm 5 --onto flair.nii", "targets {} --image flair.nii"):
        assert run(f"{command.format('found' + ending)} -o out.seg.nrrd") == 2
        assert "found no lesion" in capsys.readouterr().err


def test_a_deliberate_point_grows_into_a_ball():
    point = np.zeros((21, 21, 21), np.uint8)
    point[10, 10, 10] = 1
    write_volume(multispectral.Volume.from_array(point), "point.nii.gz")
    assert run("margin point.nii.gz --mm 6 -o ball.nii.gz") == 0
    assert np.array_equal(read_mask("ball.nii.gz").array, ndimage.distance_transform_edt(point == 0) <= 6)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("anatomy gtv.nrrd", "No head was found in gtv.nrrd"),
        ("targets gtv.nrrd --image t1c.nrrd --rtstruct t.dcm", "t1c.nrrd"),
        ("targets gtv.nrrd --image t1c.nrrd --guideline estro", "estro-eano-2023"),
        ("targets gtv.nrrd --image t1c.nrrd --organs", "--rtstruct"),
        ("targets gtv.nrrd --image t1c.nrrd --guideline none --save-anatomy a.seg.nrrd", "need a head"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(command, cause, capsys):
    assert run(f"{command} -o out.seg.nrrd") == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["ct", "gtv.nrrd", "t1c.nrrd"]
