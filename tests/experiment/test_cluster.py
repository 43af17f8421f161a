"""A real Dask scheduler and workers, on loopback."""

import os
import re
import shutil
import socket
from concurrent.futures import Future

import numpy as np
import psutil
import pytest
from processes import PATIENCE, PLUGIN, Cluster, assert_same, calls, started, wait_for
from support import ROOT, SMALL, invoke, plant_p, sysid, write

from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.execution.dispatch import Dispatcher, missing_tasks
from sysid_cli.experiment.storage.store import BlockStore
from sysid_cli.runtime.shared_arrays import Packer
from sysid_cli.runtime.workers import Workers

pytest.importorskip("distributed")

MEASURED = """
    runs: 12
    data: {file: rig.csv, u: [u], y: y}
    regressors: {y: [1, 2], u: [1, 2]}
    identifiers: {Mine: {kind: ./mine.py}, NLMS: nlms}
"""
FAMILIES = """
    runs: 12
    samples: 200
    noise: {snr_db: 30}
    tuning: {runs: 2}
    sweep:
      case:
        - name: filters
          plant: {kind: sigmoid_fir, taps: 4}
          identifiers: {RS: {kind: rs_rls, tune: {forgetting: [0.9, 1]}}}
        - {name: held, plant: hong, identifiers: {Mine: {kind: ./mine.py, hold: 1}}}
        - {name: sparse, plant: hong, identifiers: [fb_lar]}
        - {name: neural, plant: hong, identifiers: [mlp]}
        - {name: kernel, plant: hong, identifiers: [krls, evolving_ts]}
"""


def write_measurements(folder):
    record = plant_p(10_000)
    np.savetxt(
        folder / "rig.csv",
        np.column_stack([record.inputs["u"], record.y[:, 0]]),
        delimiter=",",
        header="u,y",
        comments="",
    )
    write(folder, PLUGIN, "mine.py")


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as running:
        yield running


def test_two_workers_give_the_tables_of_one_process_even_if_one_is_killed(tmp_path, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_measurements(tmp_path)
    configs = [write(tmp_path, MEASURED, "measured.yaml"), write(tmp_path, FAMILIES, "families.yaml")]
    assert invoke("run", *configs, "-j", 1, "--out", "local", cwd=tmp_path).returncode == 0
    workers = {name: cluster.worker(name) for name in ("first", "second")}
    for name in workers:
        (cluster.folder / name / "hold").touch()

    with started("sysid_cli", "run", *configs, "--scheduler", cluster.address, cwd=tmp_path) as client:
        busy = wait_for(lambda: [name for name in workers if calls(cluster.folder / name)])
        for process in (cluster.scheduler, *workers.values(), client):
            assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        workers.pop(busy[0]).kill()
        [survivor] = workers
        (cluster.folder / survivor / "hold").unlink()
        _, errors = client.communicate(timeout=PATIENCE)
    assert client.returncode == 0, errors
    for name in ("measured", "families"):
        assert_same(tmp_path / "results" / name, tmp_path / "local" / name)
    assert not [*cluster.folder.rglob("*.piece"), *cluster.folder.rglob("*.parquet")]


def test_a_worker_with_other_code_is_refused_by_name_and_a_lost_scheduler_is_told(tmp_path, cluster):
    other = tmp_path / "other"
    shutil.copytree(ROOT / "sysid_cli", other / "sysid_cli")
    with (other / "sysid_cli/identifiers/adaptive/nlms.py").open("a") as file:
        file.write("# edited\n")
    odd = cluster.worker("odd-one", env=os.environ | {"PYTHONPATH": str(other)})
    arguments = ("run", write(tmp_path, SMALL), "--scheduler", cluster.address)
    done = sysid(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert "the worker 'odd-one' at tcp://127.0.0.1" in done.stderr
    assert "has other code" in done.stderr
    assert not list(tmp_path.rglob("*.piece"))

    odd.kill()
    with started("sysid_cli", *arguments, cwd=tmp_path) as client:
        assert any(line.startswith("Waiting for a worker") for line in client.stderr)
        cluster.scheduler.kill()
        errors = client.stderr.read()
        assert client.wait(PATIENCE) == 1
    assert f"the connection to the scheduler at {cluster.address} was lost" in errors
    assert "Traceback" not in errors, errors


ANOTHER_PYTHON = """
    import os, platform
    import cloudpickle.cloudpickle

    platform.python_version_tuple = lambda: ("3", "99", "0")
    cloudpickle.cloudpickle._make_function = lambda *_: os._exit(139)  # as bytecode of another Python does
"""


def test_a_worker_on_another_python_is_refused_by_name(tmp_path, cluster):
    site = write(tmp_path / "site", ANOTHER_PYTHON, "sitecustomize.py").parent
    worker = cluster.worker("newer", env=os.environ | {"PYTHONPATH": str(site)})
    with started("sysid_cli", "run", write(tmp_path, SMALL), "--scheduler", cluster.address, cwd=tmp_path) as client:
        wait_for(lambda: client.poll() is not None or worker.poll() is not None)
        assert (client.poll(), worker.poll()) == (2, None)
        assert re.search(r"the worker 'newer' at \S+ runs Python 3\.99, and this", client.stderr.read())


@pytest.mark.parametrize("silent", [False, True], ids=["closed port", "silent port"])
def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, silent):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if silent:
            closed.listen()
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = sysid("run", write(tmp_path, SMALL), "--scheduler", address, cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: no Dask scheduler answers at {address}")
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "results").exists()


class Counting(Workers):
    """Does each call at once, and notes what it was sent and how many results were waiting to be fetched."""

    def __init__(self):
        self.parcels, self.unfetched, self.most = [], 0, 0

    def slots(self):
        return 3

    def submit(self, fn, parcel, *arguments):
        self.parcels.append(parcel)
        self.unfetched += 1
        self.most = max(self.most, self.unfetched)
        future = Future()
        future.set_result(None)

        def result():
            self.unfetched -= 1
            return fn(parcel, *arguments)

        future.result = result
        return future


def test_tasks_in_flight_are_bounded_and_a_record_is_not_sent_with_each(tmp_path):
    write_measurements(tmp_path)
    [point] = load_plan(write(tmp_path, MEASURED), ["runs=100"]).points
    workers, store, done = Counting(), BlockStore(tmp_path), []
    Packer().pack(np.ones(10_000), True).open()  # whatever this process held before is dropped
    Dispatcher(workers, store, done.append, print).run(
        missing_tasks([(point.study, point.candidates["Mine"][0].method)], store)
    )
    assert sum(done) == 100
    assert workers.most == 6
    assert 0 < sum(bool(parcel.arrays) for parcel in workers.parcels) <= 6 < len(workers.parcels) / 2
    assert max(len(parcel.pickled) for parcel in workers.parcels) < 10_000
