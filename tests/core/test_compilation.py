import shutil

from support import ROOT, sysid, write

from sysid_cli.results.stored import Results

ONE_FILTER = "{runs: 64, samples: 100, plant: sigmoid_fir, identifiers: {A: {kind: lms, output: tanh}}}"


def test_a_cold_start_compiles_once_and_a_damaged_cache_is_rebuilt(tmp_path):
    config, cache = write(tmp_path, ONE_FILTER), tmp_path / "cache"

    def compiled():
        done = sysid("run", config, "-j", 6, "--force", cwd=tmp_path, SYSID_CACHE=cache)
        assert done.returncode == 0, done.stderr
        return done.stderr.count("Compiling")

    assert [compiled(), compiled()] == [1, 0]
    [kernel] = cache.glob("kernels/*.bin")
    kernel.write_bytes(b"")
    assert compiled() == 1


def test_it_runs_with_nowhere_to_cache(tmp_path):
    # A file in place of a folder stops root too, unlike permissions.
    home = write(tmp_path, "", "home")
    done = sysid("run", write(tmp_path, ONE_FILTER), cwd=tmp_path, HOME=home, XDG_CACHE_HOME="", SYSID_CACHE="")
    assert done.returncode == 0, done.stderr


def test_an_edited_helper_in_another_file_is_used_and_earlier_results_are_kept(tmp_path):
    shutil.copytree(ROOT / "sysid_cli", tmp_path / "sysid_cli")
    config, helper = write(tmp_path, ONE_FILTER), tmp_path / "sysid_cli/core/elementary.py"
    assert sysid("run", config, cwd=tmp_path, SYSID_CACHE=tmp_path / "cache").returncode == 0
    helper.write_text(helper.read_text("utf-8").replace("return copy_sign(", "return 0.0 * copy_sign("), "utf-8")
    assert sysid("run", config, cwd=tmp_path, SYSID_CACHE=tmp_path / "cache").returncode == 0
    now, before = (Results(tmp_path / "results/trial" / part).trials for part in (".", "earlier/1"))
    assert now["steady_mse"].mean() > 1.5 * before["steady_mse"].mean()
