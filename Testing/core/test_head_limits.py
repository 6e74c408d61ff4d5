"""Targets within a head's anatomy, on a drawn head whose geometry is known."""

import numpy as np
import pytest
from scipy import ndimage

from multispectral import GuidelineSettings, InputError, Structure, Volume, make_targets, plan_targets
from multispectral.radiotherapy import as_segmentation
from multispectral.settings.targets import TargetSettings

UP, BACK, LEFT = np.ogrid[-45:46, -45:46, -45:46]
RADIUS = np.sqrt(UP**2 + BACK**2 + LEFT**2)
IMAGE = Volume.from_array(np.zeros(RADIUS.shape), role="t1")
PARTS = {
    "Brain": RADIUS <= 40,
    "Falx": (LEFT == 0) & (UP > -20) & (np.hypot(UP, BACK + 20) > 6) & (RADIUS <= 42),
    "Tentorium": (UP == -20) & (np.hypot(BACK, LEFT) > 7) & (RADIUS <= 42),
    "Ventricles": (LEFT < -12) & (LEFT > -26) & (np.hypot(UP, BACK) < 18),
    "Brainstem": (np.hypot(BACK, LEFT) <= 6) & (UP < -10) & (RADIUS <= 40),
}


def anatomy(parts=PARTS):
    return as_segmentation([Structure(name, Volume(mask, IMAGE.grid)) for name, mask in parts.items()])


def ball(up, back, left, radius=5):
    return (UP - up) ** 2 + (BACK - back) ** 2 + (LEFT - left) ** 2 <= radius**2


def targets_of(gtv, parts=PARTS, **settings):
    return plan_targets(IMAGE, [Volume(gtv, IMAGE.grid)], TargetSettings(**settings), anatomy=anatomy(parts))


def ctv_of(gtv, **settings):
    return targets_of(gtv, **settings).ctv.mask.array > 0


def plain(gtv):
    return ndimage.distance_transform_edt(~gtv) <= 15


def check_fills(ctv, wanted):
    """The steps in the brain's surface may hide a voxel from a straight path."""
    assert wanted[ctv].all()
    assert ctv[wanted].mean() > 0.9999


@pytest.mark.parametrize(
    ("gtv", "own_side"),
    [(ball(22, 15, 9), LEFT > 0), (ball(-11, 10, 25), UP > -20)],
    ids=["falx", "tentorium"],
)
def test_the_ctv_is_the_plain_margin_on_its_own_side_within_the_brain(gtv, own_side):
    assert (plain(gtv) & ~own_side).any()
    check_fills(ctv_of(gtv), plain(gtv) & own_side & PARTS["Brain"])


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("thickened", [False, True])
def test_it_reaches_the_surface_between_the_hemispheres_but_no_falx_that_was_painted_thicker(side, thickened):
    cerebrum, gtv = PARTS["Brain"] & (UP > -20), ball(16, 15, 9 * side)
    parts = {"Left hemisphere": cerebrum & (LEFT >= 0), "Right hemisphere": cerebrum & (LEFT < 0)}
    parts["Falx"] = ndimage.binary_dilation(PARTS["Falx"]) if thickened else PARTS["Falx"]
    own = parts["Left hemisphere" if side > 0 else "Right hemisphere"]
    ctv = ctv_of(gtv, parts=parts | {"Brain": PARTS["Brain"]})
    check_fills(ctv, plain(gtv) & own & ~(parts["Falx"] & thickened))


def test_it_crosses_at_the_corpus_callosum_and_the_notch():
    assert ctv_of(ball(0, -20, 8))[ball(0, -20, -8, 2)].all()
    assert ctv_of(ball(-12, 0, 7, 4))[ball(-26, 0, 0, 1)].all()


@pytest.mark.parametrize("allowed", [0, 5, 8])
def test_it_enters_the_ventricles_by_the_allowance(allowed):
    along = ctv_of(ball(0, 0, -7, 4), ventricles_mm=allowed)[45, 45]
    assert LEFT.ravel()[along].min() == -12 - allowed


def test_a_tumour_in_a_ventricle_or_partly_beyond_the_brain_still_grows():
    assert ctv_of(ball(0, 0, -19, 3)).sum() > 10 * ball(0, 0, -19, 3).sum()
    gtv = ball(0, 20, 34)
    assert np.array_equal(ctv_of(gtv) & ~PARTS["Brain"], gtv & ~PARTS["Brain"])


def test_a_sliver_across_the_falx_opens_nothing_but_a_tumour_across_it_does():
    touching, crossing = ball(22, 15, 6, 8), ball(22, 15, 2, 8)
    assert (touching & (LEFT < 0)).any()
    assert np.array_equal(ctv_of(touching) & (LEFT < 0), touching & (LEFT < 0))
    assert ctv_of(crossing)[ball(22, 15, -17, 2)].all()


def test_a_gtv_outside_the_brain_gets_a_plain_margin():
    gtv = ball(-36, 36, 0, 3)
    targets = targets_of(gtv)
    assert np.array_equal(targets.ctv.mask.array > 0, plain(gtv))
    assert "outside the brain" in targets.warnings[0]


def test_each_targets_overlap_with_the_brainstem_is_reported():
    targets = targets_of(ball(-12, 0, 12))
    overlaps = [np.sum((target.mask.array > 0) & PARTS["Brainstem"]) / 1000 for target in targets.structures]
    assert overlaps[0] == 0 < overlaps[1] < overlaps[2]
    assert targets.table.column("In the brainstem (mL)") == pytest.approx(overlaps)
    assert {organ.name: organ.volume_ml for organ in targets.organs} == pytest.approx(
        {name: PARTS[name].sum() / 1000 for name in ("Brain", "Brainstem")}
    )


def test_an_edited_anatomy_is_obeyed_and_one_without_its_names_is_refused():
    gtv = ball(22, 15, 9)
    check_fills(ctv_of(gtv, parts={" brain": PARTS["Brain"]}), plain(gtv) & PARTS["Brain"])
    with pytest.raises(InputError, match="has no segment named Brain"):
        targets_of(gtv, parts={"Label 1": PARTS["Brain"]})


@pytest.mark.parametrize(
    ("given", "margins"),
    [
        ({}, (15, 3)),
        ({"guideline": "nrg-46gy"}, (20, 3)),
        ({"guideline": "none", "ctv_mm": 0, "ptv_mm": 5}, (0, 5)),
    ],
)
def test_margins_are_the_guidelines_unless_given(given, margins):
    settings = GuidelineSettings(**given)
    assert (settings.ctv_mm, settings.ptv_mm) == margins


def test_the_voxel_that_a_failed_click_leaves_is_no_gtv():
    with pytest.raises(InputError, match="finds no lesion"):
        make_targets([Volume(ball(22, 15, 9, 0) | ball(0, 0, 9, 0), IMAGE.grid)], IMAGE)


def test_outside_the_head_margins_are_plain():
    gtv = ball(22, 15, 9)
    targets = make_targets([Volume(gtv, IMAGE.grid)], IMAGE)
    assert np.array_equal(targets.ctv.mask.array > 0, plain(gtv))
    assert "No head was found" in targets.warnings[0]
