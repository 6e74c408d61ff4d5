"""`measure` and `margin` from files."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from multispectral import read_mask, read_volume, write_volume
from multispectral.cli import main
from multispectral.image.resampling import moved
from multispectral.io.transforms import write_transform
from sample_files import write_series
from sample_grids import centred_grid, where
from sample_pet import SUV_PER_BQ, pet_attributes

GRID = centred_grid((2, 2, 4), 48)


def block(half_mm):
    return where(GRID, lambda *xyz: np.abs(xyz).max(axis=0) <= half_mm)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume(block(8), "gtv.nii.gz")


def measured(capsys, *words):
    assert main(["measure", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_pet_from_dicom_is_given_in_suv_or_says_why_not(capsys):
    pet = replace(block(8), array=1000 + 9000 * block(8).array)
    write_series(pet, Path("pet"), slopes=[2] * len(pet.array), **pet_attributes())
    write_series(pet, Path("bare"), **pet_attributes(PatientWeight=None))
    (row,) = measured(capsys, "gtv.nii.gz", "pet")["labels"]
    (image,) = row["images"]
    assert (row["label"], row["volume_ml"], image["unit"]) == (1, pytest.approx(6.48), "SUVbw")
    assert [image[key] for key in ("mean", "max", "peak")] == pytest.approx([20000 * SUV_PER_BQ] * 3)
    assert (image["metabolic_volume_ml"], image["total_glycolysis"]) == pytest.approx((6.48, 6.48 * 8))
    assert main(["measure", "gtv.nii.gz", "bare"]) == 0
    printed = capsys.readouterr()
    assert "10000.000" in printed.out and "lacks the patient's weight" in printed.err


def test_a_baseline_is_moved_by_its_transform(capsys):
    matrix = np.eye(4)
    matrix[:3, 3] = 60, -20, 5
    write_volume(moved(block(4), np.linalg.inv(matrix)), "before.nii.gz")
    write_transform(matrix, "before_to_now.tfm")
    (apart,) = measured(capsys, "gtv.nii.gz", "--baseline", "before.nii.gz")["changes"]
    assert (apart["new"], apart["gone"]) == (1, 1)
    (change,) = measured(
        capsys, "gtv.nii.gz", "--baseline", "before.nii.gz", "--transform", "before_to_now.tfm"
    )["changes"]
    assert [(pair["status"], pair["diameter_percent"]) for pair in change["pairs"]] == [
        ("paired", pytest.approx(100))
    ]
    assert main(["measure", "gtv.nii.gz", "--transform", "before_to_now.tfm"]) == 2


@pytest.mark.parametrize(
    ("mm", "sides"),
    [("4", [4] * 6), ("-4", [-4] * 6), ("2 4 8", [2, 2, 4, 4, 8, 8]), ("2 0 -2 4 0 8", [2, 0, -2, 4, 0, 8])],
)
def test_margins_may_stand_before_the_mask(mm, sides):
    assert main(["margin", "--mm", *mm.split(), "gtv.nii.gz", "-o", "out.nii.gz"]) == 0
    mask = read_mask("out.nii.gz")
    points = mask.grid.to_ras(np.argwhere(mask.array))
    assert (np.column_stack([-points.min(axis=0), points.max(axis=0)]).ravel() - 8).tolist() == sides


def test_a_mask_goes_onto_another_patients_image_only_if_they_are_said_to_be_one(capsys):
    for patient in "AB":
        write_series(block(20), Path(patient), PatientID=patient)
    write_volume(replace(block(8), identity=read_volume("A").identity), "a.nii.gz")
    words = ["margin", "a.nii.gz", "--mm", "4", "--onto", "B", "-o", "out.nii.gz"]
    assert main(words) == 2
    assert "different patients" in capsys.readouterr().err
    assert main([*words, "--same-patient"]) == 0
    assert read_mask("out.nii.gz").identity == read_volume("B").identity
