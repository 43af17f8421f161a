"""What a run does to the files that it finds."""

import errno
import itertools
import json
import multiprocessing
import os
import shutil
import subprocess
import sys

import pytest
from processes import PLUGIN, assert_same
from support import SMALL, finish, invoke, run, write

import sysid_cli
from sysid_cli.core.errors import InputError
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.execution.runner import run_plan
from sysid_cli.results.stored import Results

CHANGED = "noise.snr_db=10"
DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[:-9],
    "zeroed": lambda content: bytes(len(content)),
    "one bit": lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_pieces_and_tables_are_noticed_and_made_again(tmp_path, damage):
    folder, clean = finish(tmp_path, SMALL).folder, run(tmp_path / "clean", SMALL)
    for file in (next(folder.glob("pieces/*-16-20.piece")), folder / "curves.parquet"):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    with pytest.raises(InputError, match=r"curves\.parquet is missing or damaged"):
        Results(folder).table("curves")
    assert finish(tmp_path, SMALL).computed == 4
    assert_same(folder, clean)


def test_a_piece_cannot_pass_for_another(tmp_path):
    shutil.copy(*finish(tmp_path, SMALL).folder.glob("pieces/*-0-16.piece"))
    assert finish(tmp_path, SMALL).computed == 16


def test_a_rerun_with_nothing_to_do_writes_nothing(tmp_path):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in folder.rglob("[!.]*")}

    folder = finish(tmp_path, SMALL).folder
    before = stamps()
    assert finish(tmp_path, SMALL).computed == 0
    assert stamps() == before


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', '{"format": 1, "tables": {"../mine": 0}}'])
def test_tables_beside_a_damaged_manifest_are_kept(tmp_path, content):
    folder = finish(tmp_path, SMALL).folder
    trials = (folder / "trials.parquet").read_bytes()
    (folder / "manifest.json").write_text(content)
    with pytest.raises(InputError, match="damaged"):
        Results(folder)
    assert (finish(tmp_path, SMALL, CHANGED).earlier / "trials.parquet").read_bytes() == trials


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("manifest.json", '{"format": 2}', "from a newer sysid"),
        ("manifest.json", '{"name": "my web app"}', "not part of any sysid results"),
        ("trials.parquet", "my own", "not part of any sysid results"),
    ],
)
def test_a_folder_that_is_not_ours_to_change_is_refused_untouched(tmp_path, name, content, expected):
    file = write(tmp_path / "results/trial", content, name)
    with pytest.raises(InputError, match=expected):
        run_plan(load_plan(write(tmp_path, SMALL)), tmp_path / "results", 1, force=True)
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == content


def test_force_and_a_changed_config_spare_a_users_files_and_leave_no_stale_figure(tmp_path):
    first = run(tmp_path, SMALL)
    folder, trials = first.folder, first.trials
    assert invoke("plot", folder, cwd=tmp_path).returncode == 0
    own = ["notes.txt", "mine.parquet", "pieces/mine.piece", "figures/mine.png", "tables/summary.tex"]
    for name in own:
        (folder / name).write_text("mine")
    plan = load_plan(tmp_path / "trial.yaml", [CHANGED])
    changed, forced = (run_plan(plan, folder.parent, 1, force=True, progress=False) for _ in range(2))
    assert (changed.computed, forced.computed, forced.earlier) == (40, 40, None)
    assert [(folder / name).read_text() for name in own] == ["mine"] * len(own)
    assert [file.name for file in folder.glob("figures/*")] == ["mine.png"]
    assert not (folder / "report.html").exists()
    assert Results(changed.earlier).trials.equals(trials)
    assert (changed.earlier / "figures/mse.png").exists()


def test_plot_keeps_what_the_user_wrote_or_edited_and_says_where(tmp_path, capsys):
    folder = run(tmp_path, SMALL).folder
    for number, name in enumerate(["report.html", "tables/summary.tex"], 1):
        (folder / name).write_text("mine")
        sysid_cli.plot(folder, "svg")  # whose bytes differ each time
        kept = folder / "earlier" / str(number)
        assert [file for file in kept.rglob("*") if file.is_file()] == [kept / name]
        assert (kept / name).read_text() == "mine" != (folder / name).read_text("utf-8")
        assert f"is kept as {kept / name}" in capsys.readouterr().err
    earlier = finish(tmp_path, SMALL, CHANGED).earlier
    sysid_cli.plot(earlier, "svg")
    assert not (earlier / "earlier").exists()


READING = """
    class Reading(StreamingIdentifier):
        file: %s
        def start(self, columns, rng):
            file = pathlib.Path(__file__).parent / self.file
            return Constant(float((file / "level.txt" if file.is_dir() else file).read_text()))
"""


@pytest.mark.parametrize(("kind", "name"), [("str", "in/level.txt"), ("pathlib.Path", "in/level.txt"), ("str", "in")])
def test_results_follow_a_file_that_a_plug_ins_option_names(tmp_path, kind, name):
    def outcome(folder, level):
        write(tmp_path / folder, PLUGIN.partition("    class Mine")[0] + READING % kind, "mine.py")
        write(tmp_path / folder / "in", str(level), "level.txt")
        done = finish(tmp_path / folder, f"{SMALL}      Mine: {{kind: ./mine.py, file: {name}}}")
        return done.computed, round(done.manifest["cells"][-1]["means"]["steady_mse"]["mean"] ** 0.5, -2)

    assert [outcome("a", level) for level in (100, 100, 200)] == [(60, 100), (0, 100), (20, 200)]
    assert outcome("b", 300) == (60, 300)


def test_two_configs_of_one_name_do_not_mix(tmp_path):
    configs = [write(tmp_path / "a", SMALL), write(tmp_path / "b", SMALL.replace("taps: 4", "taps: 3"))]
    together = invoke("run", *configs, cwd=tmp_path)
    assert (together.returncode, "would share a folder" in together.stderr) == (2, True)
    _, second = (run_plan(load_plan(config), tmp_path / "results", 1, progress=False) for config in configs)
    assert_same(second.earlier, run(tmp_path / "a", SMALL))
    assert_same(second.folder, run(tmp_path / "b", SMALL.replace("taps: 4", "taps: 3")))


def run_until(step, fault, folder):
    """Runs the changed config, with a fault just before its `step`th change to a file's name."""
    count = itertools.count()

    def faulty(function):
        def call(*arguments, **settings):
            if next(count) == step:
                if fault == "killed":
                    os._exit(9)
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(*arguments, **settings)

        return call

    for name in ("replace", "rename", "link", "unlink", "rmdir"):
        setattr(os, name, faulty(getattr(os, name)))
    try:
        finish(folder, SMALL, CHANGED)
    except OSError:
        os._exit(9)
    os._exit(0 if next(count) <= step else 9)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("fault", ["killed", "disk full"])
def test_a_fault_at_any_step_of_publishing_leaves_whole_results_and_the_earlier_ones(tmp_path, fault):
    old, new = run(tmp_path / "old", SMALL), run(tmp_path / "new", SMALL, CHANGED)
    seen = set()
    for step in itertools.count():
        home = shutil.copytree(tmp_path / "old", tmp_path / str(step))
        process = multiprocessing.get_context("fork").Process(target=run_until, args=(step, fault, home))
        process.start()
        process.join()
        assert process.exitcode in (0, 9)
        found = Results(home / "results/trial")
        is_new = found.manifest["fingerprint"] == new.manifest["fingerprint"]
        assert_same(found, new if is_new else old)
        seen.add(is_new)

        assert_same(finish(home, SMALL, CHANGED).folder, new)
        [earlier] = (found.folder / "earlier").iterdir()
        assert_same(earlier, old)
        assert not [*home.rglob("*.draft"), *home.rglob(".incoming"), *home.rglob("pending.json")]
        if process.exitcode == 0:
            break
    assert seen == {False, True}


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
@pytest.mark.parametrize("kilobytes", [4, 40], ids=["of a piece", "of a table"])
def test_a_failed_write_exits_with_1_and_leaves_the_earlier_results(tmp_path, kilobytes):
    earlier = run(tmp_path / "clean", SMALL)
    folder, sweep = finish(tmp_path, SMALL).folder, "sweep={seed: [1, 2, 3, 4]}"
    # Under the limit, Python would cache its bytecode cut short, and every later import of those modules would fail.
    command = [sys.executable, "-B", "-m", "sysid_cli", "run", "trial.yaml", "--set", sweep]
    limited = ["bash", "-c", f'ulimit -f {kilobytes}; exec "$@"', "bash", *command]
    done = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "File too large. Finished work and earlier results are kept in results/trial" in done.stderr
    assert "Traceback" not in done.stderr
    assert_same(folder, earlier)
    assert_same(finish(tmp_path, SMALL, sweep).folder, run(tmp_path / "clean", SMALL, sweep))


def test_the_manifest_is_plain_json(tmp_path):
    finished = finish(tmp_path, SMALL)
    assert json.loads((finished.folder / "manifest.json").read_text()) == finished.manifest
