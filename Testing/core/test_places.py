"""Masks, anatomies and transforms that belong elsewhere than they are given for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import multispectral as ms
from multispectral.cli.main import main
from multispectral.image.body import Misplaced, check_on_patient
from multispectral.image.identity import DifferentPatients, Identity
from multispectral.image.masks import with_dark_padding
from multispectral.image.resampling import moved, resample_labels
from multispectral.io.transforms import Transform, write_transform
from multispectral.phantom import CORE
from multispectral.settings.inputs import ChannelSettings
from multispectral.workflows.channels import checked_channels
from sample_files import ball, write_series

MR, CT = (Identity.from_dicom("1001", "", frame) for frame in ("1.2.3", "1.2.4"))
PLAIN = ms.GuidelineSettings(guideline="none", bone=False)


def shift(*mm):
    matrix = np.eye(4)
    matrix[:3, 3] = mm
    return matrix


AWAY = shift(11, -6, 8.5)
BACK = Transform(np.linalg.inv(AWAY))


@pytest.fixture(scope="module")
def phantom():
    return ms.make_phantom(3.0)


@pytest.fixture(scope="module")
def gtv(phantom):
    return phantom.mask(*CORE)


def dice(first, second):
    ours, theirs = first.array > 0, resample_labels(second, first.grid) > 0
    return 2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum())


@pytest.mark.parametrize("role", ["t1", "ct"])
def test_a_gtv_in_air_or_beyond_the_image_is_refused(phantom, gtv, role):
    image = phantom.ct if role == "ct" else phantom.images[0]
    check_on_patient(gtv, image)
    corner = image.grid.to_ras((image.grid.shape[0] - 6, 4, 4))
    in_air = ms.Volume(ball(image.grid, corner, 8), image.grid)
    for same_patient in (False, True):
        with pytest.raises(Misplaced, match="lies in air"):
            ms.make_targets([in_air], image, replace(PLAIN, same_patient=same_patient))
    assert ms.make_targets([in_air], image, replace(PLAIN, anywhere=True)).gtv.volume_ml > 1
    lowest = np.argwhere(gtv.array)[:, 0].min()
    with pytest.raises(Misplaced, match="lies outside"):
        ms.make_targets(
            [gtv],
            image,
            PLAIN,
            planning=image.crop(np.s_[: lowest + 2, :, :]),
            transform=Transform(np.eye(4)),
        )


def test_a_mask_on_the_planning_image_is_not_moved_with_the_mr(phantom, gtv):
    mr = moved(phantom.images[1], AWAY)
    for mask in (moved(gtv, AWAY), gtv):
        assert (
            dice(ms.make_targets([mask], mr, PLAIN, planning=phantom.ct, transform=BACK).gtv.mask, gtv) == 1
        )


def test_the_mrs_own_anatomy_moves_with_it(phantom, gtv):
    mr = moved(phantom.images[1], AWAY)
    anatomy = ms.find_anatomy([mr]).segmentation
    expected = ms.make_targets([gtv], phantom.images[1], planning=phantom.ct, transform=Transform(np.eye(4)))
    found = ms.make_targets([moved(gtv, AWAY)], mr, planning=phantom.ct, transform=BACK, anatomy=anatomy)
    assert dice(found.ctv.mask, expected.ctv.mask) > 0.98


def test_the_edge_of_a_slab_is_no_skull(phantom, gtv):
    planes = np.argwhere(gtv.array)[:, 0]
    slab = phantom.images[1].crop(np.s_[planes.min() - 1 : planes.max() + 2, :, :])
    alone = ms.make_targets([gtv], slab)
    assert any("edge cuts" in warning for warning in alone.warnings)
    with pytest.raises(ms.InputError, match="cut off"):
        ms.make_targets([gtv], phantom.ct, anatomy=alone.anatomy)
    both = ms.make_targets([gtv], slab, planning=phantom.ct, transform=Transform(np.eye(4)))
    assert dice(both.ctv.mask, ms.make_targets([gtv], phantom.ct).ctv.mask) > 0.97


def test_a_head_that_moved_within_one_frame_of_reference_is_aligned(phantom, gtv):
    mr, mask = (replace(moved(one, AWAY), identity=MR) for one in (phantom.images[3], gtv))
    targets = ms.make_targets([mask], mr, PLAIN, planning=replace(phantom.images[1], identity=MR))
    assert dice(targets.gtv.mask, gtv) > 0.95


def test_a_jobs_mask_goes_with_the_image_of_its_frame_or_is_refused(phantom, gtv):
    first = replace(phantom.images[0], identity=MR)
    second, mask = (replace(moved(one, AWAY), identity=CT) for one in (phantom.images[2], gtv))
    mask = mask.crop(np.s_[::2, :, :])
    with pytest.raises(DifferentPatients, match="frames of reference"):
        checked_channels([first], ChannelSettings(), mask)
    placed = checked_channels([first, second], ChannelSettings(), mask).along(mask)
    assert placed.grid.corners()[0] == pytest.approx(gtv.grid.corners()[0], abs=1)


def test_contours_and_transforms_of_another_frame_are_refused(tmp_path, capsys):
    image = ms.Volume.from_array(np.random.default_rng(0).integers(90, 110, (12, 30, 30)), 2)
    for name, frame in (("ct", "1.2.4"), ("mr", "1.2.3")):
        write_series(image, tmp_path / name / "series", FrameOfReferenceUID=frame, PatientID="1001")
    lesion = ms.Structure(
        "GTV", ms.Volume(ball(image.grid, image.grid.corners().mean(axis=0), 8), image.grid)
    )
    ms.write_rtstruct([lesion], tmp_path / "ct" / "series", tmp_path / "plan.dcm")
    (tmp_path / "sent").mkdir()
    plan = (tmp_path / "plan.dcm").rename(tmp_path / "sent" / "plan.dcm")
    assert [main(["measure", plan, tmp_path / name]) for name in ("ct", "mr")] == [0, 2]
    assert "frames of reference" in capsys.readouterr().err
    write_transform(np.eye(4), tmp_path / "start.tfm", MR, CT)
    words = [tmp_path / "ct", tmp_path / "mr", "--initial", tmp_path / "start.tfm", "-o", tmp_path / "x.tfm"]
    assert main(["register", *words]) == 2
    assert "wrong way round" in capsys.readouterr().err


def test_a_brain_that_was_z_scored_within_its_mask_is_found_and_aligned(phantom):
    brain = phantom.brain.array

    def scored(image):
        values = image.array[brain]
        return replace(image, array=np.where(brain, (image.array - values.mean()) / values.std(), 0))

    t1, t2 = scored(phantom.images[0]), scored(phantom.images[2])
    assert dice(ms.find_anatomy([t1]).brain, phantom.brain) > 0.93
    placed = checked_channels([t1, moved(t2, AWAY)], ChannelSettings()).images[1]
    assert placed.grid.corners() == pytest.approx(t2.grid.corners(), abs=1.5)


def test_only_padding_amid_the_values_is_darkened(phantom):
    for array in (phantom.ct.array, phantom.images[0].array, phantom.images[0].array * phantom.brain.array):
        assert with_dark_padding(array) is array
    inner = np.rint(phantom.ct.array).astype(np.int16)
    assert (inner == 0).any()
    mended = with_dark_padding(np.pad(inner, 4))
    assert np.array_equal(mended[4:-4, 4:-4, 4:-4], inner)
    assert mended[:4].max() < -950


def test_soft_tissue_that_lies_as_scanned_stays_but_not_if_it_is_elsewhere_or_mirrored():
    random = np.random.default_rng(0)
    tissue = ndimage.gaussian_filter(random.normal(size=(30, 70, 80)), 3.5)
    sag = np.array([ndimage.gaussian_filter(random.normal(size=tissue.shape), 4) for _ in range(3)])
    given = ndimage.map_coordinates(tissue, np.indices(tissue.shape) + 1.7 * sag / sag.std(), mode="nearest")
    fixed, moving = (ms.Volume.from_array(100 + 20 * one / tissue.std(), 3) for one in (tissue, given))
    found = ms.register(moving, fixed)
    assert np.array_equal(found.matrix, np.eye(4))
    assert "stays where it lies" in found.warnings[0]
    for other in (moved(moving, shift(12, 0, 0)), replace(moving, array=moving.array[..., ::-1])):
        with pytest.raises(ms.InputError, match="could not be aligned"):
            ms.register(other, fixed)


def test_the_table_of_an_anatomy_in_a_label_file_tells_what_the_file_holds(phantom, tmp_path, capsys):
    ms.write_volume(phantom.images[0], tmp_path / "t1.nii")
    assert main(["anatomy", tmp_path / "t1.nii", "-o", tmp_path / "parts.nii"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-8:]]
    counts = np.bincount(ms.read_volume(tmp_path / "parts.nii").array.ravel(), minlength=9)
    assert [int(row[-2]) for row in rows] == counts[1:].tolist()
