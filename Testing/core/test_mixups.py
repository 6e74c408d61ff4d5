"""Inputs of different patients, and channels that lie apart."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import multispectral as ms
from multispectral.alignment import channels as alignment
from multispectral.cli.main import main
from multispectral.image.identity import UNKNOWN, DifferentPatients, Identity, one_patient
from multispectral.image.resampling import moved, resampled
from multispectral.settings.inputs import ChannelSettings
from multispectral.workflows.channels import checked_channels

ANN = Identity.from_dicom("1001", "Müller^Ann", "1.2.3")
BOB = Identity.from_dicom("1002", "Smith^Bob", "1.2.4")
AUTO = ChannelSettings()


@pytest.fixture(scope="module")
def phantom():
    return ms.make_phantom(2.5)


def of(identity, image=None):
    return replace(image or ms.Volume.from_array(np.ones((2, 2))), identity=identity)


def rigid(shift, degrees=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift
    return matrix


def drift_mm(image, original):
    points = np.argwhere(original.array > original.array.mean())[::20]
    return np.linalg.norm(image.grid.to_ras(points) - original.grid.to_ras(points), axis=1).mean()


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text(), st.text())
def test_any_identity_survives_as_short_plain_text(number, name, frame):
    identity = Identity.from_dicom(number, name, frame)
    text = identity.to_text()
    assert text.isascii() and len(text) <= 37
    assert Identity.from_text(f"before {text} after") == identity


def test_a_digest_fits_many_ids():
    digests = [Identity.from_dicom(str(number)).patient for number in range(2000)]
    assert 1900 < len(set(digests)) < 2000


@pytest.mark.parametrize(
    ("number", "name", "other"),
    [
        ("1001 ", "MULLER^ANN^B^^", False),
        ("1001", "Ann Müller", False),
        ("1001", "", False),
        ("", "", False),
        ("1001", "Jones^Cy", True),
        ("1002", "Müller^Ann", True),
    ],
)
def test_patients_differ_by_id_or_name_but_not_by_spelling(number, name, other):
    assert ANN.is_other_patient(Identity.from_dicom(number, name)) == other


def test_an_unknown_first_input_hides_no_mixup_and_lends_no_frame():
    with pytest.raises(DifferentPatients):
        one_patient([of(UNKNOWN), of(ANN), None, of(BOB)])
    assert one_patient([of(UNKNOWN), of(ANN)]) == replace(ANN, frame="")


def test_jobs_refuse_two_patients_unless_told_and_results_carry_the_first(phantom):
    images = [of(ANN, phantom.images[1]), of(BOB, phantom.images[3])]
    for job in (
        lambda: ms.detect(images, ms.DetectSettings(seeds=[phantom.seed])),
        lambda: ms.texture_maps(images[:1], mask=of(BOB, phantom.brain)),
        lambda: ms.register(*images),
    ):
        with pytest.raises(DifferentPatients, match="--same-patient"):
            job()
    result = ms.detect(images, ms.DetectSettings(seeds=[phantom.seed], same_patient=True))
    assert result.mask.identity == result.segmentation.identity == ANN


@pytest.mark.parametrize("shift", [0, 1.2])
def test_aligned_channels_are_left_alone_without_a_search(phantom, shift, monkeypatch):
    monkeypatch.setattr(alignment, "Search", None)
    images = [*phantom.images[:3], moved(phantom.images[3], rigid((0, shift, 0))), phantom.ct]
    channels = checked_channels(images, AUTO)
    assert channels.images[1:] == images[1:]
    assert not channels.warnings


@pytest.mark.parametrize(
    "motion",
    [rigid((0, 0, 3)), rigid((0, 0, 0), (0, 0, 4)), rigid((25, 0, 0)), rigid((9, 300, 0), (0, 0, 180))],
)
def test_a_channel_that_lies_off_is_put_back_without_resampling(phantom, motion):
    flair = phantom.images[3]
    channels = checked_channels([phantom.images[0], moved(flair, motion)], AUTO)
    assert channels.images[1].array is flair.array
    assert drift_mm(channels.images[1], flair) < 0.5
    said = float(channels.warnings[0].split(" was ")[1].split()[0])
    assert said == pytest.approx(drift_mm(moved(flair, motion), flair), rel=0.1)


def test_images_of_one_sitting_and_their_masks_move_together(phantom):
    motion = rigid((8, -5, 3), (3, 0, 2))
    channels = checked_channels(
        [phantom.images[0], *(moved(one, motion) for one in phantom.images[2:])], AUTO
    )
    assert np.array_equal(channels.images[1].grid.ijk_to_ras, channels.images[2].grid.ijk_to_ras)
    box = np.s_[10:40, 20:50, 20:50]
    assert drift_mm(channels.along(moved(phantom.brain, motion).crop(box)), phantom.brain.crop(box)) < 0.5
    assert channels.along(phantom.brain) is phantom.brain


def test_a_detector_aligns_once_and_gives_the_aligned_outline(phantom, monkeypatch):
    click, searches, search = ms.DetectSettings(seeds=[phantom.seed]), [], alignment.Search
    monkeypatch.setattr(alignment, "Search", lambda *given: searches.append(1) or search(*given))
    flair = phantom.images[3]
    detector = ms.LesionDetector([*phantom.images[:3], resampled(flair, rigid((0, 15, 0)), flair)])
    expected = ms.detect(phantom.images, click).mask.array
    results = [detector.detect(replace(click, align=align)) for align in ("auto", "off", "auto")]
    errors = [np.count_nonzero(result.mask.array != expected) / expected.sum() for result in results]
    assert errors[0] == errors[2] < 0.08 < errors[1]
    assert [any("aligned" in note for note in result.warnings) for result in results] == [True, False, True]
    assert len(searches) == 1


def test_the_check_keeps_no_image_alive(phantom):
    images = [replace(image) for image in phantom.images]
    checked_channels(images, AUTO)
    held = [weakref.ref(image) for image in images]
    del images
    gc.collect()
    assert not any(image() for image in held)


def test_outside_the_head_nothing_is_moved():
    from scipy import ndimage

    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 90, 120)), 2)
    body = ms.Volume.from_array(100 + 400 * texture, 3)
    images = [body, moved(body, rigid((9, 0, 0)))]
    assert checked_channels(images, AUTO).images[1] is images[1]
    first, elsewhere = of(ANN, body), replace(ANN, frame="another")
    assert not checked_channels([first, of(elsewhere, body.crop(np.s_[2:, :, :]))], AUTO).warnings
    with pytest.raises(ms.InputError, match="different DICOM frames"):
        checked_channels([first, of(elsewhere, images[1])], AUTO)


def test_a_head_that_cannot_be_aligned_is_refused(phantom):
    stretched = moved(phantom.images[3], np.diag([1.15, 0.85, 1.1, 1]))
    with pytest.raises(ms.InputError, match="--align off"):
        checked_channels([phantom.images[0], stretched], AUTO)


def test_a_mirrored_channel_is_refused(phantom):
    flipped = replace(phantom.images[3], array=phantom.images[3].array[..., ::-1])
    with pytest.raises(ms.InputError, match="left and right"):
        checked_channels([phantom.images[2], flipped], AUTO)


def test_a_map_without_anatomy_stays(phantom):
    noise = np.random.default_rng(0).random(phantom.ct.grid.shape)
    images = [phantom.images[0], replace(phantom.ct, array=noise, role="tmax")]
    assert checked_channels(images, AUTO).images[1] is images[1]


def test_the_command_says_how_far_it_moved_an_image(phantom, tmp_path, capsys):
    ms.write_volume(phantom.images[0], tmp_path / "t1.nii")
    ms.write_volume(moved(phantom.images[3], rigid((8, 0, 0))), tmp_path / "flair.nii")
    words = ["detect", tmp_path / "t1.nii", tmp_path / "flair.nii", "--seed", *map(str, phantom.seed)]
    assert main([*words, "-o", tmp_path / "a.nii"]) == 0
    assert float(capsys.readouterr().err.split(" was ")[1].split()[0]) == pytest.approx(8, abs=0.3)
    assert main([*words, "-o", tmp_path / "b.nii", "--align", "off"]) == 0
    assert "aligned" not in capsys.readouterr().err
