import csv
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import multispectral
from multispectral import InputError, read_segmentation, write_volume
from multispectral.batch.cases import read_cases
from multispectral.batch.executors import local_processes
from multispectral.batch.lock import only_batch_in
from multispectral.batch.overlay import three_views
from multispectral.cli import main
from multispectral.cli.commands.batch import cohort_job
from multispectral.phantom import make_phantom
from sample_files import assert_same_place, three_tissues, write_series
from sample_grids import centred_grid, where

OPTIONS = ["--classes", "3", "--method", "kmeans", "--bias", "off"]
SHEET = "case,t1,t2,reference\n" + "".join(
    f"{case},{case}/1.nii,{case}/2.nii,{case}/3.nii\n" for case in "ab"
)


def write_case(name, **options):
    Path("data", name).mkdir(parents=True, exist_ok=True)
    images, truth = three_tissues(**options)
    for number, volume in enumerate([*images, truth], 1):
        write_volume(volume, f"data/{name}/{number}.nii")


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_case("a", seed=1)
    write_case("b", seed=2)


@pytest.fixture
def in_process(monkeypatch):
    """Starting processes is most of a small batch's time, and has tests of its own."""

    @contextmanager
    def one_thread(count):
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit

    monkeypatch.setattr("multispectral.batch.cohort.local_processes", one_thread)


def batch(sheet=SHEET, *words, options=OPTIONS):
    Path("data/cases.csv").write_text(sheet, encoding="utf-8")
    return main(["batch", "data/cases.csv", "-o", "out", *options, *words])


def parsed(sheet, job="cluster", options=()):
    Path("data/cases.csv").write_bytes(sheet if isinstance(sheet, bytes) else sheet.encode())
    return read_cases(Path("data/cases.csv"), cohort_job(job, options), Path("out"))


def results():
    with open("out/results.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_same_as_the_command(case):
    assert main(["cluster", f"t1=data/{case}/1.nii", f"t2=data/{case}/2.nii", "-o", "x.nii", *OPTIONS]) == 0
    assert_same_place(
        read_segmentation(f"out/{case}/clusters.seg.nrrd").labels, read_segmentation("x.nii").labels
    )


def test_processes_give_the_commands_voxels_and_survive_a_bad_case(capsys):
    Path("data/a/2.nii").write_bytes(Path("data/a/2.nii").read_bytes()[:999])
    assert batch(SHEET, "--workers", "2") == 1
    assert "a/2.nii: the file is truncated" in capsys.readouterr().err
    assert_same_as_the_command("b")
    assert [(row["Case"], row["Status"], row["Dice"]) for row in results()] == [("a", "failed", "")] + [
        ("b", "ok", "1.0")
    ] * 3
    assert sum(float(row["Volume (mL)"]) for row in results()[1:]) == pytest.approx(9.6)
    record = json.loads(Path("out/b/cluster.json").read_text())
    assert (record["version"], record["settings"]["classes"]) == (multispectral.__version__, 3)
    assert not Path("out/a").exists()


def test_dask_gives_the_same_voxels():
    distributed = pytest.importorskip("distributed")
    places = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=True, **places) as cluster:
        assert batch(SHEET, "--scheduler", cluster.scheduler_address) == 0
        assert cluster.scheduler.task_prefixes["run_case"].state_counts["memory"] == 2
    assert_same_as_the_command("a")


def test_names_beyond_ascii_work_in_an_ascii_locale():
    Path("data/a").rename("data/Zoë")
    truth = read_segmentation("data/Zoë/3.nii")
    named = replace(truth, segments=[replace(truth.segments[2], name="Œdème")])
    multispectral.write_segmentation(named, "data/Zoë/3.seg.nrrd")
    Path("data/cases.csv").write_text("case,mask,t1\nZoë,Zoë/3.seg.nrrd#Œdème,Zoë/1.nii", encoding="utf-8")
    words = ["-m", "multispectral", "batch", "data/cases.csv", "-o", "out", "--job=margin", "--mm=2"]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, *words], env=os.environ | ascii_only, check=True)
    assert Path("out/Zoë/margin.seg.nrrd").exists() and results()[0]["Case"] == "Zoë"
    assert "Zoë/1.nii" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_process_that_dies_takes_no_other_work_with_it():
    class Fatal:
        def __reduce__(self):
            return os._exit, (1,)

    with local_processes(1) as submit:
        lost, kept = submit(slice, Fatal()), submit(slice, 5)
        assert isinstance(lost.exception(), BrokenProcessPool)
        assert kept.result().start == 5


@pytest.mark.usefixtures("in_process")
class TestResuming:
    def redone(self, capsys, *words):
        capsys.readouterr()
        assert batch(SHEET, *words) == 0
        return int(re.search(r"(\d+) done", capsys.readouterr().out)[1])

    def test_only_what_changed_is_redone(self, capsys):
        assert self.redone(capsys, "--posteriors", "p.nii") == 2
        table = results()
        os.utime("data/a/1.nii", (0, 0))
        assert (self.redone(capsys, "--posteriors", "p.nii"), results()) == (0, table)
        write_case("a", seed=3)
        os.utime("data/a/1.nii", (0, 0))
        assert self.redone(capsys, "--posteriors", "p.nii") == 1
        Path("out/b/p.nii").unlink()
        assert self.redone(capsys, "--posteriors", "p.nii") == 1
        assert self.redone(capsys, "--classes", "2") == 2
        assert not Path("out/b/p.nii").exists()

    def test_results_with_a_record_of_the_first_format_are_replaced_without_force(self, capsys):
        assert batch() == 0
        path = Path("out/a/cluster.json")
        record = json.loads(path.read_text()) | {"format": 1, "colors": {}, "fingerprint": "earlier"}
        del record["segments"]
        path.write_text(json.dumps(record))
        assert self.redone(capsys) == 1

    def test_an_interrupted_run_keeps_its_finished_cases(self, capsys, monkeypatch):
        real = multispectral.cluster

        def interrupted(images, *arguments, **options):
            if Path(images[0].source).parent.name == "b":
                os.kill(os.getpid(), signal.SIGINT)
                raise multispectral.Cancelled
            return real(images, *arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(multispectral, "cluster", interrupted, raising=False)
            assert batch() == 130
        assert os.listdir("out") == ["a"]
        assert self.redone(capsys) == 1

    @pytest.mark.parametrize(("header", "line"), [("1.mhd", "ElementDataFile = "), ("1.nhdr", "data file: ")])
    def test_new_voxels_in_the_file_that_a_header_names_are_redone(self, capsys, header, line):
        sitk.WriteImage(sitk.ReadImage("data/a/1.nii"), f"data/a/{header}")
        voxels, path = Path("data/a/1.raw").rename("data/a/voxels.bin"), Path("data/a", header)
        path.write_text(path.read_text().replace(f"{line}1.raw", f"{line}voxels.bin"))
        for summary in ("1 done", "1 up to date", "1 done"):
            assert batch(f"t1\na/{header}") == 0
            assert summary in capsys.readouterr().out
            if "up to date" in summary:
                voxels.write_bytes(three_tissues(seed=5)[0][0].array.tobytes())

    def test_a_second_batch_on_the_folder_is_refused(self, capsys):
        Path("out").mkdir()
        with only_batch_in(Path("out")):
            assert batch() == 2
            assert "another batch" in capsys.readouterr().err
            assert os.listdir("out") == [".batch.lock"]
        assert batch() == 0
        assert sorted(os.listdir("out")) == ["a", "b", "batch.json", "report.html", "results.csv"]

    def test_what_a_user_edited_is_replaced_only_by_force(self, capsys):
        assert batch() == 0
        (edited := Path("out/a/clusters.seg.nrrd")).write_text("edited")
        assert self.redone(capsys) == 0
        assert "was changed later" in results()[0]["Flags"]
        assert batch(SHEET, "--classes", "2") == 1
        assert edited.read_text() == "edited"
        Path("out/results.csv").write_text("my notes")
        assert batch() == 2
        assert self.redone(capsys, "--classes", "2", "--force") == 1


@pytest.mark.usefixtures("in_process")
class TestReports:
    def test_doubtful_cases_come_first_with_their_overlays(self):
        write_case("small", radius=4)
        names = ["a1", "a2", "a3", "a4", "small", "gone"]
        assert (
            batch(
                "id,t1,t2\n"
                + "".join(
                    f"{name},{name.rstrip('1234')}/1.nii,{name.rstrip('1234')}/2.nii\n" for name in names
                )
            )
            == 1
        )
        page = Path("out/report.html").read_text()
        assert re.findall(r"<h2>(\w+)", page) == ["gone", "small", "a1", "a2", "a3", "a4"]
        assert "far from the cohort" in page
        assert re.findall(r'(?:src|href)="([^#].{3})', page) == ["data"] * 5

    def test_the_page_opens_with_a_summary_and_leaves_the_rarer_figures_to_the_table(self):
        volumes = []
        for radius in (4, 5, 6):
            write_case(str(radius), radius=radius)
            volumes.append((three_tissues(radius=radius)[1].array == 3).sum() * 0.002)
        sheet = "mask,mm,reference\n" + "".join(f"{radius}/3.nii#3,0,4/3.nii#3\n" for radius in (6, 4, 5))
        assert batch(sheet, options=["--job", "margin"]) == 0
        summary, cases = Path("out/report.html").read_text().split("<section", 1)
        low, middle, high = (f"{volume:.3f}" for volume in volumes)
        assert re.search(rf"Volume \(mL\).*>3<.*>{middle}<.*>{low} to {high}<", summary)
        assert "Dice" in cases and "Sokal" not in summary + cases and "Tanimoto" not in summary + cases
        row = results()[1]
        assert (row["Sokal-Sneath"], row["Rogers-Tanimoto"]) == ("1.0", "1.0")
        assert float(row["Axial long (mm)"]) == pytest.approx(np.hypot(4, 6))

    def test_nothing_to_share_holds_an_absolute_path(self, tmp_path):
        far = Path("data/b").rename("Doe John").absolute()
        sheet = f"t1,t2\na/1.nii,gone/2.nii\n{far}/1.nii,{far}/9.nii\n../{far.name}/1.nii,./a/2.nii"
        assert batch(sheet) == 1
        assert [row["Flags"].split(":")[0] for row in results()[:2]] == ["gone/2.nii", "9.nii"]
        for name in ("results.csv", "report.html", "batch.json", "row_4/cluster.json"):
            text = Path("out", name).read_text(encoding="utf-8")
            assert tmp_path.name not in text and "Doe" not in text

    def test_a_detection_of_nothing_is_flagged_and_gives_no_target(self, capsys):
        noise = np.random.default_rng(0).normal(100, 3, (24, 32, 32))
        write_volume(multispectral.Volume.from_array(noise), "data/flair.nii")
        assert batch("id,flair,seed\np,flair.nii,-16 -16 12", options=["--job", "detect"]) == 0
        assert [(row["Status"], row["Volume (mL)"]) for row in results()] == [("check", "0.0")]
        assert main(["margin", "out/p/lesion.seg.nrrd", "-o", "ctv.nii", "--mm", "15"]) == 2
        assert "empty" in capsys.readouterr().err

    def test_measure_gives_a_row_for_each_segment(self):
        write_case("small", radius=4)
        sheet = "id,labels,image,baseline\np,small/3.nii#3,a/1.nii,a/3.nii#3\nq,a/3.nii#3,b/2.nii,"
        assert batch(sheet, options=["--job", "measure"]) == 0
        first, second = results()
        counts = [(three_tissues(radius=radius)[1].array == 3).sum() for radius in (4, 7)]
        assert float(first["Volume change (%)"]) == pytest.approx(100 * (counts[0] / counts[1] - 1))
        assert [float(row["image: Mean"]) for row in (first, second)] == pytest.approx([200, 150], abs=0.5)

    def test_low_overlap_is_flagged_only_for_labels_that_some_reference_has(self):
        write_case("small", radius=4)
        sheet = "t1,t2,training,truth\n" + "".join(
            f"a/1.nii,a/2.nii,a/3.nii,{truth}\n" for truth in ("a/3.nii#3", "small/3.nii#3", "")
        )
        assert batch(sheet, options=["--job", "classify"]) == 0
        flags = [row["Flags"] for row in results()[::3]]
        assert flags[::2] == ["", ""]
        assert re.fullmatch(r"Label 3 has a Dice of only 0\.[23]\d\.", flags[1])

    def test_text_stays_text_and_inside_the_folder(self):
        assert batch('case,t1,note,age\n../=<script>,a/1.nii,"@x;=1+1",-3\n=1+1,b/1.nii,<img src=x>,\n') == 0
        first, *_, last = results()
        assert (first["note"], first["age"], last["Case"]) == ("'@x;'=1+1", "-3", "'=1+1")
        page = Path("out/report.html").read_text()
        assert "<script>" not in page and "<img src=x>" not in page
        assert sorted(os.listdir()) == ["data", "out"]

    @pytest.mark.parametrize(
        ("job", "sheet", "figure", "value"),
        [
            ("classify", "t1,t2,training,truth\na/1.nii,a/2.nii,a/3.nii,a/3.nii", "Dice", 1),
            ("margin", "mask,mm,t1,reference\na/3.nii#3,0,a/1.nii,a/3.nii#3", "Dice", 1),
            ("compare", "first,second\na/3.nii,b/3.nii", "Dice", 1),
            ("rtstruct", "mask GTV,series\na/3.nii#3,series", "Volume (mL)", 1.41),
        ],
    )
    def test_other_jobs(self, job, sheet, figure, value):
        write_series(three_tissues()[0][0], Path("data/series"))
        assert batch(sheet, options=["--job", job]) == 0
        assert float(results()[0][figure]) == pytest.approx(value, abs=0.05)
        assert Path(f"out/row_2/{job}.jpg").exists()

    def test_detect_register_and_features_on_the_phantom(self):
        phantom = make_phantom(4)
        write_volume(phantom.images[1], "data/t1c.nii")
        multispectral.write_segmentation(phantom.truth, "data/truth.nii")
        seed = " ".join(map(str, phantom.seed))
        assert (
            batch(
                f'id,image,seed,truth\np,t1c.nii,{seed},"truth.nii#5,6"',
                options=["--job", "detect", "--target", "core"],
            )
            == 0
        )
        assert float(results()[0]["Dice"]) > 0.6
        assert batch("id,moving,fixed\np,t1c.nii,t1c.nii", options=["--job", "register"]) == 0
        assert float(results()[0]["Shift (mm)"]) < 1
        assert batch("id,image\np,t1c.nii", options=["--job", "features"]) == 0
        assert {"detect.jpg", "lesion.seg.nrrd", "register.jpg", "transform.tfm", "features"} < set(
            os.listdir("out/p")
        )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        SHEET.replace("\n", "\r"),
        "sep=;\n" + SHEET.replace(",", ";"),
        SHEET.replace(",", "\t"),
        "My cohort, 2026\n\n" + SHEET.replace("\n", ",,\n,,,\n"),
        SHEET.replace("case,t1,t2,reference", ' "Case ID", T1_path , t2 ,Ground truth').replace("/", "\\"),
    ],
)
def test_sheets_as_spreadsheets_save_them(saved):
    def meaning(cases):
        return [(case.name, case.arguments, case.reference) for case in cases]

    assert meaning(parsed(saved)) == meaning(parsed(SHEET))


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("seed", "1.5 -2 3 | 4 5 6"),
        ("seed;seed 2", "(1.5, -2, 3);4,5,6"),
        ("seeds", '"1,5 -2 3; 4 5 6"'),
        ("seed_R;seed_A;seed_S;seed 2", "1,5;-2;3;4 5 6"),
    ],
)
def test_points_and_decimal_commas(headings, cells):
    (case,) = parsed(f"t1;{headings};Window (mm)\na/1.nii;{cells};42,5", "detect")
    assert (case.arguments.seeds, case.arguments.window) == ([[1.5, -2, 3], [4, 5, 6]], 42.5)


@pytest.mark.parametrize(
    "sheet", ["images\na/1.nii; t2=a/2.nii", "ch1,Channel 2\na/1.nii,t2=a/2.nii", "image,T2\na/1.nii,a/2.nii"]
)
def test_ways_to_list_images(sheet):
    images = parsed(sheet)[0].arguments.images
    assert [(image.name, Path(image)) for image in images] == [
        ("", Path("data/a/1.nii").absolute()),
        ("t2", Path("data/a/2.nii").absolute()),
    ]


def test_cells_override_shared_options_or_add_to_those_that_repeat():
    sheet = "mask;mm;barrier;barrier 2\na/3.nii#3;2,5;a/3.nii#1:5;b/3.nii\na/3.nii;;;"
    own, plain = (case.arguments for case in parsed(sheet, "margin", ["--mm", "9", "--barrier", "x.nii:1"]))
    assert (float(own.mm), float(plain.mm), len(plain.barrier)) == (2.5, 9, 1)
    paths, allowances = zip(*own.barrier, strict=True)
    assert [Path(os.path.relpath(path)).as_posix() for path in paths] == [
        "x.nii",
        "data/a/3.nii#1",
        "data/b/3.nii",
    ]
    assert allowances == ("1", "5", "0")


def test_yes_and_no_serve_for_what_can_be_off():
    cells = ["yes", "TRUE", "1", "no", "0", "", "450"]
    cases = parsed(
        "mask,mm,bone\n" + "".join(f"a,5 5 3,{cell}\n" for cell in cells), "margin", ["--bone", "200"]
    )
    assert [float(case.arguments.bone or 0) for case in cases] == [300, 300, 300, 0, 0, 200, 450]
    (case,) = parsed("t1,align,bias,mask\na,yes,No,no")
    assert (case.arguments.align, case.arguments.bias, Path(case.arguments.mask).name) == (
        "auto",
        "off",
        "no",
    )


def test_flags_names_and_alternatives():
    sheet = "t1;training;load classes;cross validate;texture;near\na;t;;yes;no;1,2\na;t;c;;;\na;;;;;"
    good, both, neither = parsed(sheet, "classify")
    assert (good.arguments.cross_validate, good.arguments.texture) == (True, False)
    assert good.arguments.near == ("1", "2")
    assert both.problem == neither.problem == "give either --training or --load-classes."


def test_a_job_named_without_its_option_is_refused(capsys):
    assert batch(options=["classify"]) == 2
    assert "--job" in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_bad_row_fails_alone():
    cases = parsed("t1,t2,classes\na,b,3\na,,3\na,-,3\na,b,many\na,b,3,4")
    assert [len(case.arguments.images) if case.arguments else 0 for case in cases] == [2, 0, 1, 0, 0]
    for case, cause in zip(cases, ["", "t2 is empty", "", "'many'", "more cells"], strict=True):
        assert cause in case.problem


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("", "no row of headings"),
        ("case,t1\n", "no cases"),
        ("case,t1\nA,x.nii\na,y.nii", "rows 2 and 3"),
        ("case,t1,maks\na,x.nii,m.nii", "'maks' holds files"),
        ("case,age\na,3", "no case can run.*IMAGE.*does not know: age"),
        ("case,t1,posteriors\na,x.nii,../p.nii", "only a name"),
        (SHEET.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_sheets_that_are_refused(sheet, cause):
    with pytest.raises(InputError, match=f"cases.csv.*{cause}"):
        parsed(sheet)


def test_overlays_are_outlines_zoomed_on_the_lesion():
    grid = centred_grid(2, 300)
    lesion = where(grid, lambda x, y, z: np.linalg.norm([x - 90, y + 60, z - 70], axis=0) < 20)
    blank = multispectral.Volume(np.zeros(grid.shape), grid)
    picture = Image.open(BytesIO(three_views(blank, [multispectral.Structure("GTV", lesion)])))
    pixels = np.asarray(picture).astype(int)
    for view in np.split(pixels[..., 0] - pixels[..., 1] > 100, 3, axis=1):
        radii = np.linalg.norm(np.argwhere(view) / view.shape - 0.5, axis=1)
        # The view is 48 voxels wide, so the ring has a radius of 20 mm in 96.
        assert [radii.min(), radii.max()] == pytest.approx([20 / 96] * 2, abs=0.035)
