"""Measurements against known geometry, and SUV against sums done by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from multispectral import Grid, InputError, MeasureSettings, Segment, Segmentation, Volume, compare, measure
from multispectral.image.identity import Identity
from multispectral.image.resampling import moved, resample_labels
from multispectral.image.uptake import Uptake
from multispectral.io.dicom.pet import uptake_of
from sample_grids import centred_grid, coordinates, where
from sample_pet import SUV_PER_BQ, pet_attributes

EACH = MeasureSettings(lesions=True)


def balls(grid, *spheres):
    """Each is its centre and radius."""
    points = np.moveaxis(coordinates(grid), 0, -1)
    inside = [np.linalg.norm(points - centre, axis=-1) <= radius + 1e-6 for centre, radius in spheres]
    return Volume(np.any(inside, axis=0), grid, source="lesions")


@pytest.mark.parametrize("degrees", [0, 20, 45, 110])
@pytest.mark.parametrize("spacing", [(0.5, 0.5, 3), (0.6, 0.9, 1)])
def test_an_ellipsoid_has_its_axes_as_diameters(degrees, spacing):
    grid = centred_grid(spacing, 70)
    x, y, z = coordinates(grid) - np.reshape([3, -2, 0], (3, 1, 1, 1))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    inside = np.linalg.norm([(x * cos + y * sin) / 20, (y * cos - x * sin) / 11, z / 30.1], axis=0) <= 1
    (found,) = measure(Volume(inside, grid)).labels
    assert found.volume_ml == pytest.approx(4 / 3 * np.pi * 20 * 11 * 30.1 / 1000, rel=0.01)
    assert found.centroid_ras == pytest.approx((3, -2, 0), abs=0.05)
    diameters = found.diameter_mm, found.axial_long_mm, found.axial_perpendicular_mm
    assert diameters == pytest.approx((60, 40, 22), abs=0.9)
    assert found.axial_product_mm2 == found.product_sum_mm2 == diameters[1] * diameters[2]


def test_the_perpendicular_is_one_line_across_the_lesion():
    grid = centred_grid((0.5, 0.5, 5), 50)
    block = measure(where(grid, lambda x, y, z: (abs(x) <= 20) & (abs(y) <= 10))).labels[0]
    assert block.axial_long_mm == pytest.approx(np.hypot(40, 20))
    assert block.axial_perpendicular_mm == pytest.approx(np.hypot(20, 10), abs=0.3)
    # The tips of this arc lie 10 mm below its top, but it is nowhere thicker than 4 mm from top to bottom.
    arc = where(grid, lambda x, y, z: (abs(x) <= 20) & (abs(y + x**2 / 40) <= 2 - abs(x) / 10))
    assert measure(arc).labels[0].axial_perpendicular_mm == pytest.approx(4, abs=0.3)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6))
def test_diameters_are_those_of_all_pairs_in_any_order_of_axes(seed):
    random = np.random.default_rng(seed)
    grid = centred_grid(random.uniform(1, 2.5, 3), 30, random.uniform(-15, 15, 3))
    mask = balls(grid, *((random.uniform(-2.5, 2.5, 3), random.uniform(5, 9)) for _ in range(3)))
    (found,) = measure(mask).labels
    points = coordinates(grid)
    assert found.diameter_mm == pytest.approx(pdist(points[:, mask.array].T).max())
    in_slices = [pdist(points[:, k, plane].T).max(initial=0) for k, plane in enumerate(mask.array)]
    assert found.axial_long_mm == pytest.approx(max(in_slices))
    order = random.permutation(3)
    other = Grid.from_index_matrix(np.take(grid.shape, order), grid.index_to_ras[:, [*order, 3]])
    other = other.crop(tuple(slice(None, None, step) for step in random.choice([1, -1], 3)))
    assert measure(Volume(resample_labels(mask, other), other)).labels[0].size[:-1] == pytest.approx(
        found.size[:-1]
    )


def test_lesions_are_counted_and_no_diameter_spans_two():
    mask = balls(centred_grid(1, 70), ((-20, 0, 0), 6), ((20, 5, 0), 10), ((0, 0, 20), 3), ((0, 30, 0), 0))
    (found,) = measure(mask, settings=EACH).labels
    assert (found.lesion_count, found.diameter_mm, found.axial_product_mm2) == pytest.approx((4, 20, 400))
    assert found.product_sum_mm2 == pytest.approx(400 + 144)
    assert [item.diameter_mm for item in found.lesions] == pytest.approx([20, 12, 6, 0])
    assert found.lesions[0].centroid_ras == pytest.approx((20, 5, 0))
    assert sum(item.volume_ml for item in found.lesions) == pytest.approx(found.volume_ml)
    assert measure(mask).labels[0].size == found.size


def test_an_empty_segment_and_a_coronal_picture_have_no_made_up_figures():
    grid = centred_grid(1, 20)
    empty = Segmentation([np.zeros(grid.shape, np.uint8)], grid, [Segment(1, "None", (1, 0, 0))])
    result = measure(empty, [Volume(np.ones(grid.shape), grid)])
    (row,) = json.loads(json.dumps(result.to_dict(), allow_nan=False))["labels"]
    assert (row["volume_ml"], row["centroid_ras"], row["images"][0]["mean"]) == (0, [None] * 3, None)
    coronal = measure(balls(grid, ((0, 0, 0), 5)).crop((slice(None), slice(10, 11), slice(None)))).labels[0]
    assert coronal.diameter_mm == 10 and np.isnan(coronal.axial_long_mm)


def test_intensities_are_of_the_images_own_voxels():
    grid = centred_grid(1, 30)
    mask = balls(grid, ((2, 0, 0), 8))
    noise = Volume(np.random.default_rng(0).normal(50, 9, grid.shape), grid, "noise")
    coarse = centred_grid((2, 2, 3), 40, (10, 20, 0))
    ramp = Volume(coordinates(coarse)[0], coarse, "ramp")
    own, other = measure(mask, [noise, ramp], MeasureSettings(align="off")).labels[0].images
    values = noise.array[mask.array]
    assert (own.mean, own.sd, own.min, own.max) == pytest.approx(
        (values.mean(), values.std(), values.min(), values.max())
    )
    assert (own.p5, own.p25, own.median, own.p75, own.p95) == pytest.approx(
        np.percentile(values, [5, 25, 50, 75, 95])
    )
    assert (other.mean, other.sd) == pytest.approx((2, 8 / np.sqrt(5)), abs=0.2)
    assert other.max in ramp.array and np.isnan(other.peak)


def test_what_an_image_does_not_cover_is_reported_and_another_scan_is_refused():
    grid = centred_grid(1, 30)
    mask = where(grid, lambda x, y, z: (abs(x) < 5) & (abs(y) < 5) & (z >= -4) & (z < 6))
    image = Volume(np.ones(grid.shape), grid, "adc")
    result = measure(mask, [image.crop((slice(15, None), slice(None), slice(None)))])
    assert result.warnings == ["adc has no data in 40% of Label 1, which its figures leave out."]
    far = np.eye(4)
    far[0, 3] = 200
    with pytest.raises(InputError, match="does not overlap adc"):
        measure(mask, [moved(image, far)])
    ours, theirs = (Identity.from_dicom(patient) for patient in "AB")
    for inputs in (
        {"images": [replace(image, identity=theirs)]},
        {"baseline": replace(mask, identity=theirs)},
    ):
        with pytest.raises(InputError, match="different patients"):
            measure(replace(mask, identity=ours), **inputs)


def test_pet_has_its_peak_metabolic_volume_and_glycolysis():
    grid = centred_grid(2, 90)
    hot, mild, spike = (
        balls(grid, item).array for item in (((-20, 0, 0), 12), ((20, 0, 0), 8), ((-20, 0, 0), 0))
    )
    suv = 1 + 9 * hot + 3 * mild + 10 * spike
    pet = Volume(suv * 4000, grid, "pet", uptake=Uptake(1 / 4000))
    loose = balls(grid, ((-20, 0, 0), 16), ((20, 0, 0), 14))
    result = measure(loose, [pet], EACH)
    (found,) = result.labels[0].images
    assert (found.unit, found.max, result.warnings) == ("SUVbw", 20, [])
    assert found.peak == pytest.approx(10 + 10 * 0.008 / 1, abs=0.002)
    assert found.metabolic_volume_ml == pytest.approx((hot | mild).sum() * 0.008)
    assert found.total_glycolysis == pytest.approx(suv[hot | mild].sum() * 0.008)
    assert result.labels[0].lesions[1].images[0].peak == pytest.approx(4)
    (whole,) = measure(loose, [pet], MeasureSettings(percent_of_max=0)).labels[0].images
    assert whole.total_glycolysis == pytest.approx(whole.mean * result.labels[0].volume_ml)
    unknown = measure(loose, [replace(pet, uptake=Uptake(None, "it lacks a weight"))])
    assert "not converted to SUV, because it lacks a weight" in unknown.warnings[0]
    assert (unknown.labels[0].images[0].unit, unknown.labels[0].images[0].max) == ("", 80000)


def pet_header(private=None, **changes):
    header = Dataset()
    header.update(pet_attributes(**changes))
    for tag, value in (private or {}).items():
        header.add_new(tag, "UN", value)
    return header


NO_TIME = {"RadiopharmaceuticalStartTime": ""}
REPROCESSED = {"SeriesTime": "180000"}


@pytest.mark.parametrize(
    ("changes", "times_the_usual"),
    [
        ({}, 1),
        ({"DecayCorrection": "ADMIN"}, 0.5),
        ({"AcquisitionTime": "114500"}, 1),
        (NO_TIME | {"RadiopharmaceuticalStartDateTime": "20200301094000+0100"}, 1),
        (NO_TIME | {"RadiopharmaceuticalStartDateTime": "19990704094000"}, 1),
        ({"RadiopharmaceuticalStartTime": "2320", "SeriesTime": "0110", "AcquisitionTime": "0110"}, 1),
        ({"RadiopharmaceuticalStartDateTime": "20200228113000", "RadionuclideHalfLife": 86400}, 2),
        (REPROCESSED, 1),
        # Ten minutes in, a frame of 120 s had its mean count rate after 59.94 s.
        (
            REPROCESSED
            | {"AcquisitionTime": "114000", "FrameReferenceTime": 659940, "ActualFrameDuration": 120000},
            1,
        ),
        (
            REPROCESSED
            | {
                "Manufacturer": "GE MEDICAL SYSTEMS",
                "AcquisitionTime": "1200",
                "private": {0x0009100D: b"20200301113000.00 "},
            },
            1,
        ),
        ({"Units": "GML", "PatientWeight": None}, 1 / SUV_PER_BQ),
        (
            {"Units": "CNTS", "Manufacturer": "Philips", "private": {0x70531000: b"0.002 "}},
            0.002 / SUV_PER_BQ,
        ),
        ({"Units": "CNTS", "Manufacturer": "Philips", "private": {0x70531009: b"3.0 "}}, 3),
    ],
)
def test_suv_from_headers(changes, times_the_usual):
    assert uptake_of([pet_header(**changes)]).suv_per_unit == pytest.approx(
        times_the_usual * SUV_PER_BQ, rel=1e-5
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"PatientWeight": None}, "weight"),
        ({"PatientWeight": 70000}, "cannot be right"),
        ({"RadionuclideTotalDose": 350}, "cannot be right"),
        ({"RadionuclideHalfLife": None}, "half-life"),
        (NO_TIME, "time of the injection"),
        ({"RadiopharmaceuticalStartTime": "123000"}, "does not fit"),
        ({"RadionuclideHalfLife": 282000}, "date of the injection"),
        ({"SeriesTime": "", "AcquisitionTime": ""}, "time of the scan"),
        ({"CorrectedImage": ["DECY"]}, "attenuation"),
        ({"DecayCorrection": "NONE"}, "decay"),
        ({"Units": "CNTS"}, "CNTS"),
        ({"Units": "GML", "SUVType": "LBM"}, "LBM"),
    ],
)
def test_a_header_that_allows_no_suv_says_why(changes, reason):
    uptake = uptake_of([pet_header(**changes)])
    assert uptake.suv_per_unit is None and reason in uptake.reason


def test_lesions_are_followed_through_a_transform():
    grid = centred_grid(1, 100)
    before = balls(
        grid, ((-25, 0, 0), 10), ((25, 0, 0), 6), ((0, 30, 0), 1), ((-6, -30, 0), 5), ((6, -30, 0), 4)
    )
    after = balls(grid, ((-25, 0, 0), 5), ((0, 0, 30), 7), ((0, 34, 0), 1), ((0, -30, 0), 9))
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_euler("z", 30, degrees=True).as_matrix(), [40, -15, 9]])
    result = measure(moved(after, matrix), baseline=before, transform=matrix, settings=EACH)
    (segment,) = result.changes
    assert [(item.status, item.baseline_lesions, item.lesions) for item in segment.lesions] == [
        ("merged", (3, 4), (1,)), ("new", (), (2,)), ("paired", (1,), (3,)), ("paired", (5,), (4,)),
        ("gone", (2,), ()),
    ]  # fmt: skip
    shrunk = segment.lesions[2]
    assert (shrunk.diameter_percent, shrunk.axial_product_percent) == pytest.approx((-50, -75))
    assert shrunk.volume_percent == pytest.approx(-87.5, abs=0.3)
    assert segment.whole.volume_percent == pytest.approx(100 * (after.array.sum() / before.array.sum() - 1))
    assert result.wide_table.column("Change") == ["", "merged", "new", "paired", "paired", "gone"]
    assert "give a transform" in measure(moved(after, _up(45)), baseline=before).warnings[0]


def _up(mm):
    matrix = np.eye(4)
    matrix[2, 3] = mm
    return matrix


def test_a_full_response_is_measured_and_what_was_not_imaged_is_not_gone():
    grid = centred_grid(1, 60)
    before = balls(grid, ((0, 0, 15), 6), ((0, 0, -15), 4))
    nothing = Volume(np.zeros(grid.shape, np.uint8), grid)
    (segment,) = measure(nothing, baseline=before).changes
    assert (segment.whole.volume_percent, segment.count("gone")) == (-100, 2)
    top = before.crop((slice(30, None), slice(None), slice(None)))
    (segment,) = measure(top, [top], baseline=before).changes
    assert [item.status for item in segment.lesions] == ["paired", "not imaged"]
    assert segment.whole.volume_percent == 0


def test_a_baseline_in_another_frame_of_reference_needs_a_transform():
    before, after = (
        replace(
            balls(centred_grid(spacing, 20), ((0, 0, 0), 5)), identity=Identity.from_dicom("A", "", frame)
        )
        for spacing, frame in ((1, "1.1"), (1.2, "1.2"))
    )
    with pytest.raises(InputError, match="apply the transform"):
        measure(after, baseline=before)
    with pytest.raises(InputError, match="frames of reference"):
        compare(after, before)
    assert measure(after, baseline=before, transform=np.eye(4)).changes[0].lesions[0].status == "paired"


def test_a_baselines_segments_pair_by_name_and_not_by_a_number_that_they_happen_to_share():
    grid = centred_grid(1, 10)
    layer = np.digitize(coordinates(grid)[0], [-2, 2])

    def named(*names):
        return Segmentation([layer], grid, [Segment(n, name, (1, 0, 0)) for n, name in enumerate(names, 1)])

    changes = measure(named("Cavity", "GTV"), baseline=named("Oedema", "gtv")).changes
    statuses = [(item.name, item.whole.status) for item in changes]
    assert statuses == [("Cavity", "new"), ("GTV", "paired"), ("Oedema", "gone")]
