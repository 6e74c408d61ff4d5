"""A cluster that is lost, and Ctrl-C. The cluster runs in this process."""

import csv
import os
import signal
import threading
import time
from pathlib import Path

import pytest

import multispectral
from multispectral import write_volume
from multispectral.cli import main
from sample_files import three_tissues

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("multispectral.batch.cluster._WITHOUT_WORKERS_SECONDS", 0.3)
    write_volume(three_tissues()[1], "mask.nii")
    Path("cases.csv").write_text("case,mask\na,mask.nii\nb,mask.nii\nc,mask.nii")
    where = {
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "host": "127.0.0.1",
        "protocol": "tcp://",
    }
    # Closing the cluster would wait half a minute for a scheduler that is gone.
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where) as running,
    ):
        yield running


def batch_with(cluster, monkeypatch, during_second_case):
    """The second case goes on working until it is told to stop."""
    real, calls, ended = multispectral.margin, [], threading.Event()

    def margin(*arguments, progress, **options):
        calls.append(1)
        if len(calls) == 2:
            threading.Thread(target=during_second_case).start()
            try:
                for _ in range(2000):
                    progress(0, "")
                    time.sleep(0.01)
            finally:
                ended.set()
        return real(*arguments, **options)

    monkeypatch.setattr(multispectral, "margin", margin, raising=False)
    words = [
        "cases.csv",
        "-o",
        "out",
        "--job",
        "margin",
        "--mm",
        "2",
        "--scheduler",
        cluster.scheduler_address,
    ]
    status = main(["batch", *words])
    assert ended.is_set()
    return status


@pytest.mark.parametrize(("lost", "cause"), [("scheduler", "was lost"), ("worker", "has no worker")])
def test_a_lost_cluster_leaves_the_table_of_what_finished(cluster, monkeypatch, capsys, lost, cause):
    def lose():
        if lost == "scheduler":
            cluster.sync(cluster.scheduler.close)
        else:
            cluster.sync(cluster.workers[0].close, executor_wait=False)

    assert batch_with(cluster, monkeypatch, lose) == 1
    assert cause in capsys.readouterr().err
    with open("out/results.csv", encoding="utf-8-sig") as file:
        statuses = {row["Case"]: row["Status"] for row in csv.DictReader(file)}
    assert sorted(statuses.values()) == ["check", "failed", "failed"]
    finished = {case for case, status in statuses.items() if status != "failed"}
    assert set(os.listdir("out")) == finished | {"batch.json", "report.html", "results.csv"}


def test_ctrl_c_returns_only_once_the_running_case_has_stopped(cluster, monkeypatch):
    assert batch_with(cluster, monkeypatch, lambda: os.kill(os.getpid(), signal.SIGINT)) == 130
    assert len(os.listdir("out")) == 1
