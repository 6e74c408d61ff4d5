"""What all commands share, and `cluster`, `compare` and `demo`."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image

import multispectral
from multispectral import ClusterSettings, Volume, read_segmentation, read_volume, write_volume
from multispectral.cli import main
from multispectral.cli.commands import SUMMARIES
from multispectral.cli.parser import command_parser
from sample_files import assert_same_place, three_tissues, tilted, write_series

CLUSTER = ["cluster", "t1.nii.gz", "b.nrrd", "--classes", "3", "--method", "kmeans", "--bias", "off"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images, truth = three_tissues()
    for volume, name in zip([*images, truth], ["t1.nii.gz", "b.nrrd", "truth.mha"], strict=True):
        write_volume(volume, name)


def files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def python(*words, **options):
    environment = os.environ | {"PYTHONPATH": str(Path(multispectral.__file__).parents[1])}
    return subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, env=environment, **options
    )


def test_help_imports_nothing_heavy():
    script = f"""
import sys
from multispectral.cli import main
assert not any([main([command, "--help"]) for command in {list(SUMMARIES)}] + [main(["--help"])])
assert "numpy" not in sys.modules
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert all(f"usage: multispectral {command}" in done.stdout for command in SUMMARIES)


def test_the_package_runs_as_a_program():
    assert python("-m", "multispectral", "--version").stdout == f"multispectral {multispectral.__version__}\n"
    refused = python("-m", "multispectral", "compare", "truth.mha", "absent.nii")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr == "multispectral: absent.nii: there is no such file or folder.\n"


def test_cluster_gives_the_voxels_of_the_python_function_and_every_output(capsys):
    outputs = (
        "--posteriors p.nii.gz --uncertainty u.nrrd --save-classes c.json --corrected a/b --bias-fields f"
    )
    assert (
        main(["cluster", "t1.nii.gz", "-o", "x.seg.nrrd", "T2w=b.nrrd", "--classes=3", *outputs.split()]) == 0
    )
    images = [read_volume("t1.nii.gz"), read_volume("b.nrrd", role="t2")]
    expected = multispectral.cluster(images, ClusterSettings(classes=3))
    assert_same_place(read_segmentation("x.seg.nrrd").labels, expected.segmentation.labels)
    assert_same_place(read_volume("p.nii.gz#3"), expected.posteriors()[2])
    assert_same_place(read_volume("u.nrrd"), expected.uncertainty())
    assert len(multispectral.read_classes("c.json").classes) == 3
    restored = read_volume("a/b/T2w.nrrd").array * read_volume("f/T2w.nrrd").array
    np.testing.assert_allclose(restored, images[1].array, rtol=1e-4)
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["b.nrrd", "t2", "24", "x", "20", "x", "10", "1", "x", "1", "x", "2"] in printed
    assert ["Label", "Name", "Voxels", "Volume", "(mL)"] in printed


@pytest.mark.parametrize(
    ("word", "role"),
    [
        ("t1.nii.gz", "t1"),
        ("mine=t1.nii.gz", "-"),
        ("ADC=t1.nii.gz", "adc"),
        ("ct=1.nii", "ct"),
        ("t2=age=4/x.nii", "t2"),
        ("age=4/x.nii", "-"),
    ],
)
def test_the_role_used_is_shown(capsys, word, role):
    Path("age=4").mkdir()
    for name in ("1.nii", "age=4/x.nii"):
        write_volume(read_volume("t1.nii.gz"), name)
    assert main(["cluster", word, *CLUSTER[2:], "-o", "x.nii"]) == 0
    assert capsys.readouterr().out.splitlines()[2].split()[1] == role


@pytest.mark.parametrize("point", ["-12.5 -1e-1 3", "(-12.5, -.1, 3)", "\N{MINUS SIGN}12.5 -0.1 +3."])
def test_coordinates_may_be_negative_or_pasted(point):
    words = ["--seed", *point.split(), "t1.nii.gz", "-o", "x.nii"]
    assert command_parser("detect").parse(words).seeds == [[-12.5, -0.1, 3]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o truth.mha", "truth.mha exists. Add --force"),
        ("-o t1.nii.gz --force", "t1.nii.gz is an input"),
        ("-o link.nrrd --force", "link.nrrd is an input"),
        ("-o truth.mha --mask truth.mha#3 --force", "truth.mha is an input"),
        ("-o x.nii --posteriors ./x.nii", "two outputs"),
        ("-o x.nii --save-classes x.txt", "x.txt: the name must end in .json"),
        ("-o x.jpg", "x.jpg: the name must end in"),
        ("-o x.png", "x.png: PNG holds one slice"),
        ("-o absent/x.nii", "absent does not exist"),
        ("-o x.nii --corrected b.nrrd", "b.nrrd is a file"),
        ("-o x.nii --corrected new/deep --mask absent.nii", "absent.nii: there is no such file"),
        ("-o x.nii --classes 1", "--classes: the value must be auto or a whole number from 2"),
        ("-o x.nii --clases 3", "--clases"),
        ("", "-o"),
    ],
)
def test_refusals_come_before_the_work_and_change_nothing(monkeypatch, capsys, words, message):
    os.link("b.nrrd", "link.nrrd")
    monkeypatch.setattr(multispectral, "cluster", None, raising=False)
    before = files()
    assert main([*CLUSTER, *words.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, files()) == ("", before)


def test_force_replaces_a_result():
    Path("x.nii").write_text("old")
    assert main([*CLUSTER, "-o", "x.nii", "--force"]) == 0
    assert read_volume("x.nii").array.max() == 3


def test_a_slice_of_an_input_series_is_never_replaced(capsys):
    paths = write_series(read_volume("t1.nii.gz"), Path("series"))
    for series in ("series", paths[0]):
        assert main(["rtstruct", "A=truth.mha", "--series", series, "-o", paths[3], "--force"]) == 2
        assert "is an input" in capsys.readouterr().err
    for _ in range(2):
        assert main(["rtstruct", "A=truth.mha", "--series", "series", "-o", "series/rs.dcm", "--force"]) == 0


def test_a_tilted_series_keeps_its_shear_or_is_refused(capsys):
    write_series(tilted(), Path("series"))
    assert main(["cluster", "series", *CLUSTER[3:], "-o", "x.nii"]) == 2
    assert "Write .nrrd" in capsys.readouterr().err
    assert main(["cluster", "series", *CLUSTER[3:], "-o", "x.nrrd"]) == 0
    assert read_volume("x.nrrd").grid.same_as(tilted().grid)


@pytest.mark.parametrize(
    ("stop", "status", "message"),
    [
        (lambda: signal.raise_signal(signal.SIGINT), 130, "interrupted"),
        (lambda: signal.raise_signal(signal.SIGTERM), 130, "interrupted"),
        (lambda: np.empty(2**60, np.uint8), 2, "not enough memory for t1.nii.gz"),
    ],
)
def test_a_stop_between_two_outputs_leaves_neither(monkeypatch, capsys, stop, status, message):
    monkeypatch.setattr(multispectral.Classification, "posteriors", lambda self: stop())
    before = files()
    assert main([*CLUSTER, "-o", "truth.mha", "--posteriors", "p.nii", "--force"]) == status
    assert message in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize("name", ["p.nii", "p.nrrd", "p.mha"])
def test_a_full_disk_leaves_no_output(capsys, name):
    resource = pytest.importorskip("resource")
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    words = [*CLUSTER, "--method", "fcm", "-o", "x.nii.gz", "--posteriors", name]
    done = python(
        "-B", "-m", "multispectral", *words,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1])),
    )  # fmt: skip
    assert done.returncode == 2
    assert f"{name} could not be written: {os.strerror(errno.EFBIG)}" in done.stderr
    assert files() == before


def test_progress_is_shown_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(sys.modules[main.__module__], "_QUIET_SECONDS", 0)
    assert main([*CLUSTER, "-o", "x.nii"]) == 0
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main([*CLUSTER, "-o", "y.nii"]) == 0
    assert "0% |" in capsys.readouterr().err


def test_compare_prints_strict_json(capsys):
    write_volume(Volume.from_array([[1, 1, 1, 0, 2]]), "a.png")
    write_volume(Volume.from_array([[0, 1, 1, 0, 0]]), "b.nii")
    assert main(["compare", "a.png", "b.nii", "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["labels"]
    assert (first["label"], first["dice"], first["jaccard"], first["first_ml"]) == (1, 0.8, 2 / 3, 0.003)
    assert (second["dice"], second["hausdorff95_mm"]) == (0, None)


def test_the_demo_runs_from_click_to_structure_set(capsys):
    assert main(["demo"]) == 0
    folder = Path("multispectral-demo")
    core = multispectral.read_mask(folder / "truth.seg.nrrd#Necrosis,Enhancing tumour")
    gtv, ctv, ptv = (
        multispectral.read_mask(folder / f"targets.seg.nrrd#{name}") for name in ("GTV", "CTV", "PTV")
    )
    assert multispectral.compare(gtv, core).column("Dice")[0] > 0.8
    assert (gtv.array <= ctv.array).all() and (ctv.array <= ptv.array).all()
    structures = pydicom.dcmread(folder / "rtstruct.dcm")
    slice_uids = {pydicom.dcmread(path).SOPInstanceUID for path in (folder / "planning_ct").iterdir()}
    assert [roi.ROIName for roi in structures.StructureSetROISequence] == ["GTV", "CTV", "PTV"]
    assert (
        structures.ROIContourSequence[0].ContourSequence[0].ContourImageSequence[0].ReferencedSOPInstanceUID
        in slice_uids
    )
    picture = np.asarray(Image.open(folder / "demo.png").convert("RGB"))
    assert 0.02 < np.mean(np.ptp(picture, axis=-1) > 50) < 0.2  # coloured overlays on grey slices
    assert main(["demo"]) == 2
    assert "--force" in capsys.readouterr().err


def test_probabilities_are_not_written_as_segments(capsys):
    before = files()
    assert main([*CLUSTER, "-o", "x.nii", "--posteriors", "p.seg.nrrd"]) == 2
    assert ".seq.nrrd" in capsys.readouterr().err
    assert files() == before
