"""The chain from tumour to PTV, bone, and names."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom.sr.codedict import codes
from scipy import ndimage

from multispectral import InputError, Volume, make_phantom
from multispectral.image.structures import TARGET_CATEGORY, TARGET_KINDS, target_names
from multispectral.phantom import CORE, Tissue
from multispectral.radiotherapy import Barrier, bone_from_ct, plan_targets, unite
from multispectral.settings.targets import TargetSettings


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.0)


def test_the_ctv_stops_at_falx_and_skull_and_the_ptv_does_not(phantom):
    settings = TargetSettings(ctv_mm=30, ptv_mm=4)
    targets = plan_targets(phantom.ct, [phantom.mask(*CORE)], settings, barriers=[Barrier(phantom.falx)])
    gtv, ctv, ptv = (structure.mask.array > 0 for structure in targets.structures)
    assert np.array_equal(gtv, phantom.mask(*CORE).array)
    assert ctv[gtv].all()
    for barrier in (phantom.falx.array > 0, phantom.ct.array >= 300):
        assert not (ctv & barrier).any()
        assert (ptv & barrier).any()
    assert not (ctv & phantom.mask(Tissue.SCALP).array).any()
    assert np.array_equal(ptv, ndimage.distance_transform_edt(~ctv, 2.0) <= 4)
    assert targets.table.column("Volume (mL)") == pytest.approx([m.sum() * 0.008 for m in (gtv, ctv, ptv)])
    nested = targets.segmentation
    assert [nested.mask(segment).array.sum() for segment in nested.segments] == [
        m.sum() for m in (gtv, ctv, ptv)
    ]


def test_bright_mr_is_never_taken_for_bone(phantom):
    bright = replace(phantom.images[0], array=phantom.images[0].array * 1e4, role=None)
    gtv = [phantom.mask(*CORE)]
    targets = plan_targets(bright, gtv)
    assert np.array_equal(
        targets.ctv.mask.array, plan_targets(bright, gtv, TargetSettings(bone=False)).ctv.mask.array
    )
    assert "is not a CT" in targets.warnings[0]


def test_a_calcification_is_not_bone():
    ct = np.full((20, 40, 40), -1000)
    ct[:, :, :3] = ct[9:12, 20:23, 20:23] = 900
    assert np.array_equal(np.unique(np.nonzero(bone_from_ct(Volume.from_array(ct)).array)[2]), [0, 1, 2])


def test_the_gtv_unites_masks_of_other_grids_and_keeps_an_island_between_slices():
    planning = Volume.from_array(np.zeros((8, 30, 30)), (5, 1, 1), "CT")
    lesion, cavity = np.zeros((2, 40, 30, 30), bool)
    lesion[3:13, 2:12, 2:12] = lesion[21:23, 20:22, 20:22] = cavity[3:13, 8:18, 2:12] = True
    gtv, warnings = unite([Volume.from_array(lesion), Volume.from_array(cavity)], planning)
    assert gtv.array[1:3, 2:18, 2:12].all()
    assert gtv.array[4, 20:22, 20:22].all()
    assert (gtv.array.sum(), warnings) == (2 * 16 * 10 + 4, [])


@pytest.mark.parametrize("slice_mm", [2, 3, 5])
@pytest.mark.parametrize("height", [20, 20.5, 21.3, 22.5])
def test_a_small_ball_keeps_its_volume_and_place_on_thick_slices(slice_mm, height):
    k, j, i = np.ogrid[:45, :30, :30]
    ball = Volume.from_array((k - height) ** 2 + (j - 15) ** 2 + (i - 15) ** 2 <= 100)
    gtv, warnings = unite([ball], Volume.from_array(np.zeros((45 // slice_mm, 34, 34)), (slice_mm, 0.9, 0.9)))
    assert gtv.array.sum() * gtv.grid.voxel_ml == pytest.approx(ball.array.sum() / 1000, rel=0.02)
    assert gtv.grid.to_ras(np.argwhere(gtv.array)).mean(axis=0) == pytest.approx([-15, -15, height], abs=0.6)
    assert not warnings


def test_a_gtv_cut_by_the_planning_image_is_reported():
    lesion = Volume.from_array(np.ones((20, 10, 10)), name="lesion")
    _, warnings = unite([lesion], Volume.from_array(np.zeros((15, 10, 10)), name="CT"))
    assert warnings == ["lesion: 0.5 mL lie beyond the edge of CT and were cut."]


@pytest.mark.parametrize(
    ("suffix", "name"),
    [("", "PTV"), ("High", "PTV_High"), ("_6000", "PTV_6000"), ("2", "PTV2"), ("p1_Low", "PTVp1_Low")],
)
def test_names_follow_tg263(suffix, name):
    assert target_names(suffix)[2] == name


@pytest.mark.parametrize("suffix", ["high dose", "much_too_long_a_name", "a\\b"])
def test_other_names_are_refused(suffix):
    with pytest.raises(InputError, match="TG-263"):
        target_names(suffix)


def test_the_codes_are_dicoms():
    assert codes.DCM.RTTarget[:3] == TARGET_CATEGORY
    for kind, target in TARGET_KINDS.items():
        assert getattr(codes.CID9534, kind)[:3] == target.code
