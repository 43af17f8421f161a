import shutil
import sys

import pytest
from manual import call
from support import ROOT, sysid, write

from sysid_cli.core.plugins import Plugin
from sysid_cli.results.stored import Results
from sysid_cli.runtime import fingerprints
from sysid_cli.search import warm_up

ONE_FILTER = "{runs: 64, samples: 100, plant: {kind: fir, gain: 0.3}, identifiers: {A: {kind: lms, output: tanh}}}"
COUNTING = """
import sys
from sysid_cli.cli.main import main
from sysid_cli.runtime.kernel_cache import Kernel

save, sys.stderr = Kernel._save, sys.stdout
Kernel._save = lambda *arguments: (print("saved a kernel", flush=True), save(*arguments))
if __name__ == "__main__":
    main()
"""


def test_a_cold_start_compiles_once_and_a_damaged_cache_is_rebuilt(tmp_path):
    config, cache = write(tmp_path, ONE_FILTER), tmp_path / "cache"
    script, variables = write(tmp_path, COUNTING, "counting.py"), {"SYSID_CACHE": cache, "PYTHONPATH": ROOT}

    def compiled():
        said = call(sys.executable, script, "run", config, "-j", 6, "--force", cwd=tmp_path, **variables)
        return said.count("saved a kernel"), said.count("Compiling")

    first, kernels = compiled(), list(cache.glob("kernels/*.bin"))
    fresh = Results(tmp_path / "results/trial").trials
    assert [first, compiled()] == [(len(kernels), 1), (0, 0)]
    assert Results(tmp_path / "results/trial").trials.equals(fresh)
    kernels[0].write_bytes(b"")
    assert compiled() == (1, 1)


@pytest.mark.slow
def test_a_kernel_from_the_cache_gives_the_digits_of_a_fresh_one(tmp_path):
    config = write(tmp_path, "{runs: 2, samples: 200, plant: hong, noise: {snr_db: 30}, identifiers: [krls]}")
    for out in ("fresh", "cached"):
        assert sysid("run", config, "-j", 1, "--out", out, cwd=tmp_path, SYSID_CACHE=tmp_path / "cache").returncode == 0
    assert Results(tmp_path / "fresh/trial").trials.equals(Results(tmp_path / "cached/trial").trials)


def test_it_runs_with_nowhere_to_cache(tmp_path):
    # A file in place of a folder stops root too, unlike permissions.
    home = write(tmp_path, "", "home")
    done = sysid("run", write(tmp_path, ONE_FILTER), cwd=tmp_path, HOME=home, XDG_CACHE_HOME="", SYSID_CACHE="")
    assert done.returncode == 0, done.stderr


def test_an_edited_helper_in_another_file_is_used_and_earlier_results_are_kept(tmp_path):
    shutil.copytree(ROOT / "sysid_cli", tmp_path / "sysid_cli")
    config, [helper] = write(tmp_path, ONE_FILTER), tmp_path.rglob("elementary.py")
    assert sysid("run", config, cwd=tmp_path, SYSID_CACHE=tmp_path / "cache").returncode == 0
    helper.write_text(helper.read_text("utf-8").replace("return copy_sign(", "return 0.0 * copy_sign("), "utf-8")
    assert sysid("run", config, cwd=tmp_path, SYSID_CACHE=tmp_path / "cache").returncode == 0
    now, before = (Results(tmp_path / "results/trial" / part).trials for part in (".", "earlier/1"))
    assert now["steady_mse"].mean() > 1.5 * before["steady_mse"].mean()


CLOSURES = """
    import collections, os
    import numpy as np
    import constants
    from sysid_cli.core.compilation import helper, inlined, kernel, specialise

    OFFSET = float(os.environ["OFFSET"])

    def apply(x):
        return function(x)

    def scaled(mark, gains):
        @helper
        def inner(x):
            return gains[-1] * x
        @mark
        def outer(x):
            return inner(x) + OFFSET + constants.BIAS
        return outer

    @kernel
    def first(pair):
        return pair.a

    Pair = collections.namedtuple("Pair", os.environ["FIELDS"])

    def show():
        for gain in map(float, os.environ["GAINS"].split()):
            print(scaled(kernel, (gain,))(1.0))
            print(specialise(apply, function=scaled(inlined, np.r_[np.zeros(2000), gain]))(1.0))
        print(first(Pair(a=1.0, b=2.0)))
"""


def test_captured_values_globals_and_field_names_each_get_their_own_code(tmp_path):
    write(tmp_path, CLOSURES, "mine.py")
    script = f"import pathlib, {Plugin.__module__} as p; p.Plugin.read(pathlib.Path('mine.py')).load().show()"

    def printed(gains, offset=0, bias=0, fields="a b"):
        write(tmp_path, f"BIAS = {bias}", "constants.py")
        settings = {"GAINS": gains, "OFFSET": offset, "FIELDS": fields, "SYSID_CACHE": tmp_path / "cache"}
        return [float(word) for word in call(sys.executable, "-Bc", script, cwd=tmp_path, **settings).split()]

    assert printed("2 3") == [2, 2, 3, 3, 1]
    kernels = set(tmp_path.rglob("*.bin"))
    assert printed("3 2") == [3, 3, 2, 2, 1]
    assert set(tmp_path.rglob("*.bin")) == kernels
    assert printed("2", offset=10, fields="b a") == [12, 12, 1]
    assert printed("2", bias=100) == [102, 102, 1]


@pytest.mark.parametrize(
    "statement",
    [
        "from sysid_cli.new.deep.leaf import f",
        "from sysid_cli.new.deep import (\n    other,  # (a remark)\n    leaf as x,\n)",
        "import math, sysid_cli.new.deep.leaf as x",
        "from .deep.leaf import f",
        "from ..new.deep import leaf",
        "from . import exporting",
        "def later():\n    from .exporting import f",
    ],
)
def test_hashes_follow_every_form_of_import_into_any_folder(tmp_path, monkeypatch, statement):
    package = tmp_path / "sysid_cli"
    user = write(package / "new", statement, "user.py")
    write(package / "new/exporting", "from ..deep.leaf import f", "__init__.py")

    def forget():
        for each in vars(fingerprints).values():
            if hasattr(each, "cache_clear"):
                each.cache_clear()

    def hashes(leaf, unrelated=""):
        write(package / "new/deep", leaf, "leaf.py")
        write(package / "report", unrelated, "unrelated.py")
        with monkeypatch.context() as patch:
            patch.setattr(fingerprints, "PACKAGE", package)
            forget()
            found = {fingerprints.with_imports(user), fingerprints.numerical_code()}
        forget()  # or later tests would hash this package in place of ours
        return found

    assert not hashes("f = 1") & hashes("f = 2")
    assert hashes("f = 1") == hashes("f = 1", unrelated="g = 1")


@pytest.mark.parametrize("kind", warm_up.IDENTIFIERS)
def test_the_warm_up_of_a_search_runs(kind):
    """A search does not wait for its results, and so would not notice a failure."""
    assert warm_up.warm_up(kind, 1).diverged_at is None
