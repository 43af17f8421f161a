import functools
import hashlib
import http.server
import os
import pickle
import re
import socket
import threading

import numpy as np
import pytest
from fitted import frame
from support import finish, plant_p, run, write

from sysid_cli.cli.catalogue import describe_all, describe_one
from sysid_cli.core.errors import InputError, MissingData
from sysid_cli.data import measured
from sysid_cli.data.datasets import DATASETS
from sysid_cli.data.downloads import PublishedFile
from sysid_cli.experiment.config.plan import load_plan

CONTENT = b"u,y\n1,2\n"
DIGEST = hashlib.sha256(CONTENT).hexdigest()
CONFIG = """
    data: {file: rig.csv, u: u, y: y}
    evaluate: holdout
    identifiers: [rls]
"""


@pytest.fixture
def local_only(tmp_path, monkeypatch):
    """Downloads are allowed, into an empty folder. Only use it with addresses of the tests' own."""
    for name in ("SYSID_OFFLINE", "SYSID_DATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SYSID_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "data"


@pytest.fixture
def served(tmp_path, local_only):
    (tmp_path / "rig.csv").write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield PublishedFile(f"http://127.0.0.1:{server.server_port}/rig.csv", DIGEST)
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_its_copy_is_damaged(tmp_path, served):
    served.fetch().write_bytes(b"damaged")
    assert served.fetch().read_bytes() == CONTENT
    (tmp_path / "rig.csv").unlink()
    assert served.fetch().read_bytes() == CONTENT


def test_a_wrong_or_absent_download_leaves_nothing(tmp_path, served, local_only):
    (tmp_path / "rig.csv").write_bytes(b"other")
    with pytest.raises(MissingData, match="wrong checksum"):
        served.fetch()
    (tmp_path / "rig.csv").unlink()
    with pytest.raises(MissingData, match="download failed"):
        served.fetch()
    assert not list(local_only.iterdir())


def test_offline_the_error_says_which_file_to_put_where(local_only):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        file = PublishedFile(f"http://127.0.0.1:{closed.getsockname()[1]}/rig.csv", DIGEST)
        with pytest.raises(MissingData) as raised:
            file.fetch()
    assert f"Save {file.url} in {local_only}" in str(raised.value)


def test_the_users_folder_comes_first_and_is_never_overwritten(tmp_path, served, monkeypatch):
    monkeypatch.setenv("SYSID_DATA", str(tmp_path / "own"))
    monkeypatch.setenv("SYSID_OFFLINE", "1")
    with pytest.raises(MissingData, match="SYSID_OFFLINE"):
        served.fetch()
    own = write(tmp_path / "own", "", "rig.csv")
    with pytest.raises(InputError, match="not the published file"):
        served.fetch()
    own.write_bytes(CONTENT)
    assert served.fetch() == own


@pytest.mark.parametrize("name", DATASETS)
def test_each_public_record_at_hand_fits_its_split(name, monkeypatch):
    monkeypatch.setenv("SYSID_OFFLINE", "1")
    try:
        record = DATASETS[name].record()
    except MissingData as error:
        pytest.skip(str(error))
    assert DATASETS[name].test.stop <= len(record)
    assert np.isfinite(list(record.signals.values())).all()
    assert len(record.breaks) == {"cascaded_tanks": 1, "steering_mirror": 11}.get(name, 0)
    assert list(record.signals) == list(DATASETS[name].names)


def test_a_data_set_is_scored_on_its_own_split(tmp_path):
    demand = pytest.importorskip("pmdarima.datasets").load_taylor()
    trials = run(tmp_path, "data: {dataset: taylor_load}\nidentifiers: [persistence]").trials
    assert trials["one_step_mse"].tolist() == pytest.approx([np.mean(np.diff(demand)[-672:] ** 2)])


def test_an_edited_file_is_never_answered_with_old_results(tmp_path):
    frame(plant_p()).to_csv(tmp_path / "rig.csv")
    first = finish(tmp_path, CONFIG)
    assert finish(tmp_path, CONFIG).computed == 0
    stamp = (tmp_path / "rig.csv").stat()
    frame(plant_p(seed=1)).to_csv(tmp_path / "rig.csv")
    os.utime(tmp_path / "rig.csv", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    second = finish(tmp_path, CONFIG)
    assert second.computed == 1
    assert second.earlier.is_dir()
    assert second.manifest["cells"][0]["means"] != first.manifest["cells"][0]["means"]
    digest = hashlib.sha256((tmp_path / "rig.csv").read_bytes()).hexdigest()
    assert second.manifest["points"][0]["data"] == [{"name": "rig.csv", "sha256": digest}]


def test_a_sweep_reads_once_and_workers_need_no_file(tmp_path, monkeypatch):
    frame(plant_p()).to_csv(tmp_path / "rig.csv")
    readings, original = [], measured.open_tables
    monkeypatch.setattr(measured, "open_tables", lambda source: readings.append(source) or original(source))
    plan = load_plan(write(tmp_path, CONFIG), ["sweep.evaluate.train=[300, 400, 500]"])
    (tmp_path / "rig.csv").unlink()
    scenario = pickle.loads(pickle.dumps(plan.points[1].study.scenario))
    assert scenario.case(0).test.rows == range(400, 1000)
    assert scenario.case(0).test.record.y[:, 0].tolist() == plant_p().y[:, 0].tolist()
    assert len(readings) == 1


@pytest.mark.parametrize(
    ("override", "says"),
    [
        ("noise.snr_db=20", "noise: applies only to a simulated plant"),
        ("evaluate.test_input=white", "test_input: applies only"),
        ("data.y=z", "line 1: data: .*no column 'z'"),
        ("data.file=other.csv", "there is no file"),
        ("data.dataset=silverbox", "does not go with"),
        ("data={dataset: silverbax}", "Did you mean 'silverbox'"),
        ("data=null", "'plant' is missing"),
    ],
)
def test_a_bad_data_block_is_refused(tmp_path, override, says):
    frame(plant_p(50)).to_csv(tmp_path / "rig.csv")
    with pytest.raises(InputError, match=says):
        load_plan(write(tmp_path, CONFIG), [override])


def test_everything_that_is_listed_can_be_described():
    names = re.findall(r"(?m)^  (\S+)", describe_all())
    assert {"silverbox", "data", "equation"} <= set(names)
    for name in names:
        assert describe_one(name)
    assert "CC BY 4.0" in describe_one("iso_ne_load")
