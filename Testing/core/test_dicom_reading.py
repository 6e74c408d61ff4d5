import gzip
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import (
    CTImageStorage,
    DeflatedExplicitVRLittleEndian,
    EnhancedMRImageStorage,
    MRImageStorage,
    RLELossless,
    RTStructureSetStorage,
)

from multispectral import Grid, InputError, Volume, read_volume
from multispectral.io.dicom.attributes import item
from multispectral.io.dicom.series import find_series
from sample_files import (
    AXIS_ORDERS,
    assert_same_place,
    edit,
    lopsided,
    tilted,
    write_series,
    write_uneven_series,
)


@pytest.mark.parametrize("order", AXIS_ORDERS[::5])
def test_order_and_spacing_come_from_positions(tmp_path, order):
    write_series(lopsided(order), tmp_path / "study" / "series")
    assert_same_place(read_volume(tmp_path), lopsided(order))


def test_gantry_tilt_is_kept(tmp_path):
    write_series(tilted(), tmp_path)
    assert_same_place(read_volume(tmp_path), tilted())


def test_each_slice_has_its_own_scale(tmp_path):
    slopes = [1, 0.25, 0.5, 2]
    write_series(
        lopsided(), tmp_path, slopes=slopes, Modality="PT", SOPClassUID="1.2.840.10008.5.1.4.1.1.128"
    )
    found = read_volume(tmp_path)
    np.testing.assert_array_equal(found.array, lopsided().array * np.reshape(slopes, (4, 1, 1)))
    assert found.role == "pet"


def test_other_files_and_exact_copies_are_passed_over(tmp_path):
    paths = write_series(lopsided(), tmp_path, SeriesDescription="t2_tse_FLAIR")
    structures = pydicom.dcmread(paths[0], stop_before_pixels=True)
    del structures.Rows, structures.BitsAllocated
    structures.SOPClassUID = RTStructureSetStorage
    structures.save_as(tmp_path / "rs.dcm", enforce_file_format=True)
    for name in (".DS_Store", "._1.dcm", "notes.txt"):
        (tmp_path / name).write_text("junk")
    shutil.copy(paths[1], tmp_path / "copy.dcm")
    paths[2].rename(tmp_path / "IM0001")
    assert_same_place(found := read_volume(tmp_path), lopsided())
    assert found.role == "flair"


def test_a_missing_slice_is_refused(tmp_path):
    write_series(lopsided(), tmp_path)[2].unlink()
    with pytest.raises(InputError, match=r"gap.* 5 mm apart, others 2\.5 mm"):
        read_volume(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("plane", [0, 2])
def test_a_slice_truncated_anywhere_is_refused(tmp_path, plane):
    path = write_series(lopsided(), tmp_path)[plane]
    data = path.read_bytes()
    for kept in range(0, len(data), 7):
        path.write_bytes(data[:kept])
        with pytest.raises(InputError, match=f"{path.name}.*truncated"):
            read_volume(tmp_path)


def test_two_different_slices_at_one_position_are_refused(tmp_path):
    shutil.copy(write_series(lopsided(), tmp_path)[1], tmp_path / "again.dcm")
    edit(tmp_path / "again.dcm", SOPInstanceUID="1.2.9")
    with pytest.raises(InputError, match=r"again\.dcm.*duplicate"):
        read_volume(tmp_path)


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    write_series(tilted(), tmp_path, SeriesNumber=2, SeriesDescription="Scout")
    paths = write_series(
        lopsided(), tmp_path, SeriesNumber=7, SeriesDescription="T1", SeriesInstanceUID="1.7"
    )
    for source in (tmp_path, f"{tmp_path}#3"):
        with pytest.raises(InputError, match=r"(?s)#2  MR 'Scout', 4 slices.*#7  MR 'T1'"):
            read_volume(source)
    for source in (f"{tmp_path}#7", f"{tmp_path}#t1", f"{tmp_path}#1.7", paths[1]):
        assert_same_place(read_volume(source), lopsided())
    assert [item.path for item in find_series(paths[::-1]).slices] == paths


def test_a_mosaic_is_refused_but_does_not_spoil_its_folder(tmp_path):
    write_series(lopsided(), tmp_path)
    write_series(tilted(), tmp_path, SeriesNumber=2, ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"])
    assert_same_place(read_volume(f"{tmp_path}#1"), lopsided())
    with pytest.raises(InputError, match="mosaic"):
        read_volume(f"{tmp_path}#2")


def test_two_echoes_of_one_series_do_not_stack(tmp_path):
    late = Volume(lopsided().array * 2, lopsided().grid)
    write_series(lopsided(), tmp_path, SeriesInstanceUID="1.7", EchoTime=10)
    write_series(late, tmp_path, SeriesInstanceUID="1.7", EchoTime=90)
    with pytest.raises(InputError, match=r"#1\.2 .*echo at 90 ms"):
        read_volume(tmp_path)
    assert_same_place(read_volume(f"{tmp_path}#1.2"), late)


def test_compressed_slices_are_read(tmp_path):
    volume = Volume.from_array(lopsided().array.repeat(8, axis=2))
    for path in write_series(volume, tmp_path):
        dataset = pydicom.dcmread(path)
        dataset.compress(RLELossless)
        dataset.save_as(path)
    assert_same_place(read_volume(tmp_path), volume)


def test_an_enhanced_file_is_a_series(tmp_path):
    def group(sequence, **attributes):
        inner, outer = Dataset(), Dataset()
        inner.update(attributes)
        setattr(outer, sequence, [inner])
        return outer

    paths = write_series(lopsided(), tmp_path / "classic")
    slices = [pydicom.dcmread(paths[plane]) for plane in (2, 0, 3, 1)]
    dataset = pydicom.dcmread(paths[0])
    shared = group("PlaneOrientationSequence", ImageOrientationPatient=dataset.ImageOrientationPatient)
    shared.update(group("PixelMeasuresSequence", PixelSpacing=dataset.PixelSpacing))
    del dataset.ImageOrientationPatient, dataset.ImagePositionPatient, dataset.PixelSpacing
    dataset.SOPClassUID, dataset.NumberOfFrames = EnhancedMRImageStorage, 4
    dataset.SharedFunctionalGroupsSequence = [shared]
    dataset.PerFrameFunctionalGroupsSequence = [
        group("PlanePositionSequence", ImagePositionPatient=item.ImagePositionPatient) for item in slices
    ]
    dataset.PixelData = b"".join(item.PixelData for item in slices)
    dataset.save_as(tmp_path / "enhanced.dcm", enforce_file_format=True)
    assert_same_place(read_volume(tmp_path / "enhanced.dcm"), lopsided())


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="no DICOM images"):
        read_volume(tmp_path)


@pytest.mark.parametrize("compressed", [False, True])
def test_truncated_pixels_are_noticed_without_reading_them(tmp_path, compressed):
    path = write_series(lopsided(), tmp_path)[0]
    if compressed:
        dataset = pydicom.dcmread(path)
        dataset.compress(RLELossless)
        dataset.save_as(path)
    whole = path.read_bytes()
    for length in (whole.rindex(b"\xe0\x7f\x10\x00"), len(whole) - 20):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{path.name}.*truncated"):
            find_series(tmp_path)


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("storage", [CTImageStorage, MRImageStorage])
def test_plain_slices_have_the_values_that_itk_reads(tmp_path, signed, bits, storage):
    noise = np.random.default_rng(0).integers(-(2**15), 2**15, (3, 6, 7), np.int16)
    layout = {"PixelRepresentation": signed, "BitsStored": bits, "HighBit": bits - 1, "SOPClassUID": storage}
    paths = write_series(Volume.from_array(noise), tmp_path, **layout)
    edit(paths[1], RescaleSlope=0.37, RescaleIntercept=-1024)
    expected = [sitk.GetArrayFromImage(sitk.ReadImage(path))[0] for path in paths]
    assert np.array_equal(read_volume(tmp_path).array, np.float32(expected))


def test_a_spectrum_has_a_position_but_is_no_image(tmp_path):
    write_series(lopsided(), tmp_path)
    (path,) = write_series(Volume.from_array(np.ones((1, 2, 2))), tmp_path / "spectra", SeriesNumber=2)
    spectrum = pydicom.dcmread(path)
    del spectrum.PixelData, spectrum.BitsAllocated
    spectrum.SOPClassUID = spectrum.file_meta.MediaStorageSOPClassUID = pydicom.uid.MRSpectroscopyStorage
    spectrum.save_as(path)
    assert_same_place(read_volume(tmp_path), lopsided())


def test_deflated_slices_are_read(tmp_path):
    for path in write_series(lopsided(), tmp_path):
        dataset = pydicom.dcmread(path)
        dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
        dataset.save_as(path)
    assert_same_place(read_volume(tmp_path), lopsided())


def test_uneven_slices_are_interpolated_to_the_thinnest(tmp_path):
    write_uneven_series(np.r_[0:15:5, 15:23:2, 26:42:5], tmp_path)
    with pytest.warns(UserWarning, match="interpolated to a spacing of 2 mm"):
        found = read_volume(tmp_path)
    heights = found.grid.to_ras([(k, 0, 0) for k in range(found.grid.shape[0])])[:, 2]
    assert {15, 17, 19, 21} <= set(heights.round(6))
    np.testing.assert_allclose(found.array[:, 3, 3], 10 * heights.clip(0, 41), atol=1e-3)


@pytest.mark.parametrize(
    ("heights", "options"),
    [
        ([0, 2, 4, 6, 11, 16, 26, 31, 36], {}),
        ([0, 2, 6, 8, 10, 15, 20, 25], {}),
        ([0, 2, 4, 8, 12, 14], {}),
        ([0, 2, 4, 8, 12, 16, 18], {"numbers": [1, 2, 3, 5, 7, 9, 10]}),
        ([0, 2, 4, 6, 14.5, 19.5, 24.5], {"thicknesses": [2] * 4 + [5] * 3}),
    ],
)
def test_missing_slices_are_not_taken_for_thick_ones(tmp_path, heights, options):
    write_uneven_series(heights, tmp_path, **options)
    with pytest.raises(InputError, match="slice missing"):
        read_volume(tmp_path)


def two_volumes(folder, mark):
    """One series. `mark` changes a slice, given its volume's and its plane's number."""
    volumes = [Volume(lopsided().array * gain, lopsided().grid) for gain in (1, 2)]
    for number, volume in enumerate(volumes):
        for plane, path in enumerate(write_series(volume, folder / "ba"[number], SeriesInstanceUID="1.7")):
            dataset = pydicom.dcmread(path)
            mark(dataset, number, plane)
            dataset.save_as(path)
    return volumes


def b_value(group, creator, element, vr, values):
    return lambda data, n, _: data.private_block(group, creator, create=True).add_new(element, vr, values[n])


@pytest.mark.parametrize(
    ("mark", "listed"),
    [
        (b_value(0x19, "SIEMENS MR HEADER", 0x0C, "IS", [50, 800]), "b = 800"),
        (b_value(0x43, "GEMS_PARM_01", 0x39, "IS", [[0, 8], [1000000800, 8]]), "b = 800"),
        (b_value(0x2001, "Philips Imaging DD 001", 0x03, "FL", [0, 800]), "b = 800"),
        (lambda data, n, _: data.update({"ImageType": ["ORIGINAL", "PRIMARY", "MP"[n]]}), "PRIMARY P"),
        (lambda data, n, _: data.update({"TemporalPositionIdentifier": 9 + n}), "time point 10"),
        (lambda data, n, _: data.update({"InversionTime": 700 + 1800 * n}), "inversion at 2500"),
        (lambda data, n, _: data.update({"AcquisitionNumber": n}), "acquisition 1"),
        (lambda data, n, k: data.update({"InstanceNumber": 2 * k + n, "TriggerTime": k % 2}), "volume 2"),
        (
            lambda data, n, k: data.update({"AcquisitionTime": f"12{n}{k}00", "AcquisitionNumber": k}),
            "volume 2",
        ),
    ],
)
def test_every_volume_of_a_series_can_be_chosen(tmp_path, mark, listed):
    volumes = two_volumes(tmp_path, mark)
    with pytest.raises(InputError, match=rf"#1\.2 .*{listed}"):
        read_volume(tmp_path)
    for number, volume in enumerate(volumes, 1):
        assert_same_place(read_volume(f"{tmp_path}#1.{number}"), volume)


def test_volumes_that_lost_a_slice_are_not_mixed(tmp_path):
    two_volumes(tmp_path, lambda data, n, k: data.update({"InstanceNumber": 4 * n + k}))
    next((tmp_path / "b").iterdir()).unlink()
    with pytest.raises(InputError, match="duplicate"):
        read_volume(tmp_path)


@pytest.mark.parametrize(
    "stray",
    [
        {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "SeriesNumber": 9, "SeriesInstanceUID": "1.9"},
        {"ImageType": ["DERIVED", "SECONDARY", "MIP"]},
        {"ImageType": ["DERIVED", "SECONDARY", "MIP"], "ImagePositionPatient": [0, 0, 99]},
        {"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, "PixelSpacing": None},
        {"SOPInstanceUID": None, "StationName": "sent again"},
    ],
)
def test_what_is_no_part_of_the_stack_is_passed_over(tmp_path, stray):
    paths = write_series(lopsided(), tmp_path)
    dataset = pydicom.dcmread(paths[1])
    dataset.update(stray | {"SOPInstanceUID": stray.get("SOPInstanceUID", "1.2.9") or dataset.SOPInstanceUID})
    dataset.save_as(tmp_path / "0.dcm", enforce_file_format=True)
    for source in (tmp_path, f"{tmp_path}#1", paths[1]):
        assert_same_place(read_volume(source), lopsided())


@pytest.mark.parametrize("syntax", [None, RLELossless, pydicom.uid.JPEGLSLossless])
@pytest.mark.parametrize("bits", [12, 16])
def test_monochrome1_only_affects_display(tmp_path, bits, syntax):
    stored = np.resize(np.int16([-1000, 0, 40]), (2, 8, 8))
    layout = {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": bits, "HighBit": bits - 1}
    for path in write_series(Volume.from_array(stored), tmp_path, slopes=[1, 0.5], **layout) * bool(syntax):
        dataset = pydicom.dcmread(path)
        dataset.compress(syntax)
        dataset.save_as(path)
    np.testing.assert_array_equal(read_volume(tmp_path).array, stored * [[[1]], [[0.5]]])


def test_a_modality_table_is_applied(tmp_path):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [200, 0, 16])
    table.add_new("LUTData", "OW", (np.arange(200, dtype="<u2") ** 2).tobytes())
    write_series(lopsided(), tmp_path, ModalityLUTSequence=[table], PixelRepresentation=0)
    np.testing.assert_array_equal(read_volume(tmp_path).array, lopsided().array ** 2)


@pytest.mark.parametrize("kind", ["capture", "compressed", "float", "double", "mapped"])
def test_frames_of_any_class_have_their_own_scale_or_floating_point_values(tmp_path, kind):
    volume = Volume.from_array(lopsided().array.repeat(2, axis=1))
    dataset = pydicom.dcmread(write_series(volume, tmp_path / "classic")[0])
    dataset.NumberOfFrames, dataset.SOPClassUID = 4, pydicom.uid.ParametricMapStorage
    groups = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, k])]) for k in range(4)]
    dataset.PerFrameFunctionalGroupsSequence, dataset.PixelData = groups, volume.array.tobytes()
    expected = volume.array / np.reshape([1, 2, 4, 8], (4, 1, 1))
    for k, group in enumerate(groups):
        if kind == "mapped":
            group.RealWorldValueMappingSequence = [
                item(RealWorldValueSlope=0.5**k, RealWorldValueIntercept=0)
            ]
        elif kind in ("capture", "compressed"):
            dataset.SOPClassUID = pydicom.uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
            group.PixelValueTransformationSequence = [item(RescaleSlope=0.5**k, RescaleIntercept=0)]
    if kind in ("float", "double"):
        del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
        dataset.BitsAllocated = 32 if kind == "float" else 64
        keyword = "FloatPixelData" if kind == "float" else "DoubleFloatPixelData"
        setattr(dataset, keyword, expected.astype(f"<f{dataset.BitsAllocated // 8}").tobytes())
    if kind == "compressed":
        dataset.compress(RLELossless)
    dataset.save_as(tmp_path / "frames.dcm", enforce_file_format=True)
    assert_same_place(read_volume(tmp_path / "frames.dcm"), Volume(expected, volume.grid))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_mosaic_lies_where_nibabel_puts_it(tmp_path):
    import nibabel.nicom.dicomwrappers as wrappers

    with gzip.open(Path(wrappers.__file__).parent / "tests" / "data" / "siemens_dwi_0.dcm.gz") as file:
        dataset = pydicom.dcmread(file)
    dataset.PixelData = np.random.default_rng(0).integers(0, 4000, (dataset.Rows,) * 2, np.uint16).tobytes()
    dataset.save_as(tmp_path / "mosaic.dcm")
    theirs = wrappers.wrapper_from_data(dataset)
    voxels = theirs.get_data()
    grid = Grid.from_index_matrix(voxels.shape, np.diag([-1, -1, 1, 1]) @ theirs.affine)
    assert_same_place(read_volume(tmp_path), Volume(voxels, grid))


def test_a_spect_tomogram_is_placed_by_its_detector(tmp_path):
    dataset = pydicom.dcmread(write_series(lopsided(), tmp_path / "classic")[0])
    place = {name: dataset.pop(name).value for name in ("ImagePositionPatient", "ImageOrientationPatient")}
    dataset.update(
        item(DetectorInformationSequence=[item(**place)], SpacingBetweenSlices=2.5, NumberOfFrames=4)
    )
    dataset.ImageType, dataset.PixelData = ["ORIGINAL", "PRIMARY", "RECON TOMO"], lopsided().array.tobytes()
    dataset.save_as(tmp_path / "spect.dcm")
    assert_same_place(read_volume(tmp_path / "spect.dcm"), lopsided())


@pytest.mark.parametrize(
    ("folder", "header", "role"),
    [
        ("MR for planning CT", {}, None),
        ("flair", {"SeriesDescription": "t2_tse"}, "t2"),
        ("flair", {"SeriesDescription": "Brain"}, "flair"),
        ("t1", {"Modality": "CT"}, "ct"),
    ],
)
def test_the_header_outranks_the_folders_name(tmp_path, folder, header, role):
    paths = write_series(lopsided(), tmp_path / folder, **header)
    assert read_volume(tmp_path / folder).role == read_volume(paths[0]).role == role
