"""Files that are not what their names say, or that lack a part: each message names the cause."""

import gzip
import io
import zipfile

import numpy as np
import pytest

from multispectral import InputError, Volume, read_volume, write_volume

IMAGE = Volume.from_array(np.arange(24, dtype=np.uint8).reshape(2, 3, 4))
IN_3D = ["dimension: 3", "sizes: 4 3 2", "encoding: raw"]


def content(tmp_path, ending):
    write_volume(IMAGE, path := tmp_path / f"real{ending}")
    return path.read_bytes()


def zipped(data):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("scan.nii", data)
    return archive.getvalue()


def nrrd(path, *fields, data=IMAGE.array):
    path.write_bytes("\n".join(["NRRD0005", "type: uchar", *fields, "", ""]).encode() + data.tobytes())
    return path


@pytest.mark.parametrize(
    ("name", "ending", "change", "cause"),
    [
        ("scan.nii.gz", ".nii", lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("scan.nrrd", ".nii", lambda _: b"<!DOCTYPE html><html>Sign in</html>", "a web page"),
        ("scan.nii.gz", ".nii", zipped, "an archive"),
        ("scan.nii.gz", ".nii.gz", gzip.compress, "compressed twice"),
        ("scan.nii", ".nrrd", bytes, "an NRRD file"),
        ("scan.nrrd", ".nii", bytes, "a NIfTI file"),
        ("scan.gz", ".nii.gz", bytes, "a NIfTI file"),
        ("scan.mgz", ".nii", lambda _: gzip.compress(bytes(400)), "format is not read"),
    ],
)
def test_a_stray_file_is_called_what_it_is(tmp_path, name, ending, change, cause):
    (tmp_path / name).write_bytes(change(content(tmp_path, ending)))
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / name)


def test_padding_after_the_compressed_stream_is_passed_over(tmp_path):
    (tmp_path / "padded.nii.gz").write_bytes(content(tmp_path, ".nii.gz") + b"\r\n")
    assert np.array_equal(read_volume(tmp_path / "padded.nii.gz").array, IMAGE.array)


def test_what_is_missing_is_named(tmp_path):
    (tmp_path / "link.nii.gz").symlink_to("elsewhere.nii.gz")
    header = nrrd(tmp_path / "scan.nhdr", *IN_3D, "data file: voxels.raw", data=np.empty(0))
    write_volume(IMAGE, tmp_path / "t1.nii")
    for path, cause in (
        (tmp_path / "link.nii.gz", "elsewhere"),
        (header, "voxels.raw"),
        (tmp_path, "Name a"),
    ):
        with pytest.raises(InputError, match=cause):
            read_volume(path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([*IN_3D, "space: LPS", "space directions: (nan,0,0) (0,1,0) (0,0,1)"], "NaN"),
        ([*IN_3D[:2], "encoding: bzip2"], "bzip2"),
        (["dimension: 3", "sizes: 4 3", "encoding: raw"], "header"),
    ],
)
def test_a_faulty_nrrd_header_is_not_blamed_on_the_voxels(tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        read_volume(nrrd(tmp_path / "scan.nrrd", *fields))


@pytest.mark.parametrize(
    ("space", "directions", "origin"),
    [
        ("LPST", "(2,0,0,0) (0,3,0,0) (0,0,4,0) (0,0,0,1)", "(5,6,7,0)"),
        ("LPS", "(2,0,0) (0,3,0) (0,0,4) (nan,nan,nan)", "(5,6,7)"),
    ],
)
def test_a_time_axis_lists_volumes_that_keep_their_place(tmp_path, space, directions, origin):
    fields = [f"space: {space}", f"space directions: {directions}", f"space origin: {origin}"]
    frames = np.stack([IMAGE.array, IMAGE.array + 100])
    path = nrrd(tmp_path / "a.nrrd", "dimension: 4", "sizes: 4 3 2 2", "encoding: raw", *fields, data=frames)
    second = read_volume(f"{path}#2")
    assert np.array_equal(second.array, frames[1])
    assert second.grid.to_ras((1, 1, 1)) == pytest.approx((-7, -9, 11))
