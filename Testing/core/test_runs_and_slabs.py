"""What replaces whole-grid work gives the same as numpy, scipy and ITK on the whole grid."""

import threading

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Cancelled, Grid, Volume
from multispectral.base.checkpoints import cancellable, checkpoint
from multispectral.base.progress import silent
from multispectral.base.sampling import sample_indices
from multispectral.image import masks, morphology, resampling, slabs, smoothing
from multispectral.image.neighbours import Lattice
from multispectral.image.runs import Runs

SEEDS = range(25)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(slabs, "_SLAB_VOXELS", 150)
    monkeypatch.setattr(resampling, "_TILE", (3, 5))


def random_mask(seed):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 7, 12, 19], 3)
    return random.random(shape) < random.choice(
        [0, 0.2, 0.35, 0.6, 0.9, 1], p=[0.04, *[0.23] * 4, 0.04]
    ), random


@pytest.mark.parametrize("seed", SEEDS)
def test_pieces_are_those_of_scipy(seed):
    mask, random = random_mask(seed)
    marks, labels = random.random(mask.shape) < 0.03, ndimage.label(mask)[0]
    assert np.array_equal(morphology.pieces_touching(mask, marks), mask & np.isin(labels, labels[marks]))
    largest = mask & (labels == np.bincount(labels[mask], minlength=1).argmax())
    assert np.array_equal(morphology.largest_piece(mask), largest)
    runs = Runs(mask)
    numbers = np.unique(runs.pieces(corners=True), return_inverse=True)[1] + 1
    assert np.array_equal(runs.painted(numbers), ndimage.label(mask, np.ones((3, 3, 3)))[0])
    if 1 not in mask.shape[1:]:
        outside = [~ndimage.binary_fill_holes(~plane) for plane in mask]
        assert np.array_equal(masks.outside_in_each_slice(mask), outside)


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_and_places_are_those_of_numpy(seed):
    mask, random = random_mask(seed)
    runs, rows = Runs(mask), np.arange(np.count_nonzero(mask))
    numbers = slabs.scattered(rows + 1, mask) - 1
    assert np.array_equal(numbers[mask], rows) and (numbers[~mask] == -1).all()
    assert np.array_equal(slabs.gathered(numbers, mask), rows)
    assert np.array_equal(runs.indices(rows), np.argwhere(mask))
    box = tuple(slice(*sorted(random.integers(0, side + 1, 2))) for side in mask.shape)
    assert np.array_equal(runs.rows_in(box), numbers[box][mask[box]])
    assert np.array_equal(runs.rows_in(box[:1]), numbers[box[0]][mask[box[0]]])
    if mask.any():
        assert np.array_equal(runs.rows_of(np.argwhere(np.ones_like(mask))), numbers.ravel())
        sampled, whole = (Lattice(mask, np.ones(3), kind) for kind in (True, False))
        assert np.array_equal(list(sampled.neighbours(rows, 3)), list(whole.neighbours(rows, 3)))


@pytest.mark.parametrize("seed", SEEDS)
def test_padding_is_what_runs_straight_to_the_border(seed):
    blank = ~random_mask(seed)[0]
    expected = np.zeros_like(blank)
    for axis in np.flatnonzero(np.array(blank.shape) > 1):
        expected |= np.logical_and.accumulate(blank, axis)
        expected |= np.flip(np.logical_and.accumulate(np.flip(blank, axis), axis), axis)
    assert np.array_equal(masks._in_line_with_border(blank), expected)


def test_air_does_not_depend_on_the_slabs(monkeypatch):
    ball = np.linalg.norm(np.indices((30, 30, 30)) - 15, axis=0) < 11
    image = np.abs(100 * ball + np.random.default_rng(0).normal(0, 6, ball.shape))
    in_slabs = masks.find_air([image], np.zeros_like(ball))
    monkeypatch.setattr(slabs, "_SLAB_VOXELS", ball.size)
    assert np.array_equal(in_slabs, masks.find_air([image], np.zeros_like(ball)))
    assert (in_slabs != ball).mean() > 0.98


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_gaussian_sums_are_those_of_scipy(seed):
    random = np.random.default_rng(seed)
    array, sigma = random.random(random.choice([2, 9, 70], 3), np.float32), random.choice([0, 0.3, 2, 9], 3)
    expected = ndimage.gaussian_filter(array, sigma, mode="constant", truncate=2.2)
    assert np.allclose(smoothing.gaussian(array, sigma), expected, atol=1e-6)
    mask = random.random(array.shape) < 0.7
    own, other = (
        ndimage.gaussian_filter(share * mask, sigma, mode="constant", truncate=2.2)[mask]
        for share in (array, 1 - array)
    )
    smoothed = smoothing.smoothed_probabilities(np.array([array[mask], 1 - array[mask]]), mask, sigma)
    assert np.allclose(smoothed, [own, other] / (own + other), atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("turned", [False, True])
def test_resampling_by_tiles_and_strides_is_that_of_scipy(seed, turned):
    random = np.random.default_rng(seed)
    source = Volume(random.random((11, 14, 9), np.float32) + 1, Grid((11, 14, 9), np.diag([1, 2, 1.5, 1])))
    to_source = np.eye(4)
    to_source[:3, :3] = np.diag(random.choice([-3, -1, 1, 2], 3))[random.permutation(3)]
    if turned:
        to_source[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    to_source[:3, 3] = random.integers(0, 9, 3) - to_source[:3, :3] @ [3, 5, 3]
    grid = Grid.from_index_matrix((8, 12, 7), source.grid.index_to_ras @ to_source)
    places = source.grid.to_index(grid.to_ras(np.argwhere(np.ones(grid.shape))))
    reached = (np.abs(places - np.subtract(source.grid.shape, 1) / 2) < np.divide(source.grid.shape, 2)).all(
        1
    )
    for resample, order, beyond in (
        (resampling.resample_image, 1, np.nan),
        (resampling.resample_labels, 0, 0),
    ):
        expected = ndimage.map_coordinates(source.array, places.T, order=order, mode="nearest")
        found = resample(source, grid).ravel()
        assert np.allclose(found, np.where(reached, expected, beyond), atol=1e-5, equal_nan=True)


def test_slabs_repeat_the_last_report_on_the_jobs_own_thread_and_stop_when_it_cancels():
    reports, done = [], []

    @cancellable
    def job(*, progress=silent):
        progress(0.25, "Working")
        slabs.map_slabs(lambda planes: (checkpoint(), done.append(planes)), (50, 150))
        slabs.map_slabs(done.append, (50, 150))

    def cancel_soon(share, activity):
        reports.append((share, activity, threading.get_ident()))
        if len(reports) == 5:
            raise Cancelled

    with pytest.raises(Cancelled):
        job(progress=cancel_soon)
    checkpoint()
    assert reports == [(0.25, "Working", threading.get_ident())] * 5
    assert len(done) <= 50


@pytest.mark.parametrize("label", [0, 2, 9])
def test_a_labels_sampled_rows_are_those_of_the_whole_array(label):
    labels = np.random.default_rng(0).integers(0, 3, 2500, np.uint8)
    rows = np.flatnonzero(labels == label)
    assert np.array_equal(slabs.rows_holding(labels, label, 50), rows[sample_indices(len(rows), 50)])
