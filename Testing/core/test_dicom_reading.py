import shutil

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

from multispectral import InputError, Volume, read_volume
from multispectral.io.dicom.series import find_series
from sample_files import AXIS_ORDERS, assert_same_place, lopsided, tilted, write_series


def edit(path, **attributes):
    dataset = pydicom.dcmread(path)
    dataset.update(attributes)
    dataset.save_as(path)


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
