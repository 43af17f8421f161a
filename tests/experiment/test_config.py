import textwrap

import pytest
from support import SMALL, invoke, write

from sysid_cli.core.errors import InputError
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.config.shipped import shipped_configs
from sysid_cli.experiment.config.yaml_text import parse

BASE = textwrap.dedent(SMALL).lstrip()


def settings(plan, label, point=0):
    return [candidate.method.plain() for candidate in plan.points[point].candidates[label]]


def test_values_are_read_as_people_mean_them():
    data, _ = parse("{a: 1e-3, b: 1e5, c: 010, no: on, 7: '7', rows: 10:30, d: 2020-01-01}", "text")
    assert data == {"a": 0.001, "b": 100000, "c": 10, "no": "on", "7": "7", "rows": "10:30", "d": "2020-01-01"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("samples: 200", "sampels: 200", "line 2: sampels: unknown key 'sampels'. Did you mean 'samples'?"),
        ("taps: 4", "tapz: 4", "line 3: plant.tapz: unknown key 'tapz'. Did you mean 'taps'?"),
        ("rs_rls}", "rs-rls}", "line 6: identifiers.RS.kind: unknown kind 'rs-rls'. Did you mean 'rs_rls'?"),
        ("rs_rls}", "rs_rls, forgeting: 1}", "line 6: identifiers.RS.forgeting: unknown key"),
        ("rs_rls}", "rs_rls, tune: {forgetting: [1, 2]}}", "line 6: identifiers.RS.forgetting: should be less"),
        ("samples: 200", "runs: 3", "line 2: 'runs' is given twice, first on line 1"),
        ("snr_db: 30", "snr_db: .nan", "line 4: noise.snr_db: should be a finite number"),
        ("snr_db: 30", "snr_db: true", "line 4: noise.snr_db: true and false are not valid"),
        ("snr_db: 30", "snr_db: 30, std: 1", "line 4: noise.std: snr_db and std both set the level"),
        ("runs: 20", "runs: 2.5", "line 1: runs: should be a valid integer"),
        ("runs: 20", "sweep:\n  plant.taps:\n    - 3\n    - -1", "line 4: plant.taps: should be greater"),
        ("runs: 20", "sweep: {plant.tap: [3]}", "line 1: plant.tap: unknown key 'tap'. Did you mean 'taps'?"),
        ("runs: 20", "sweep: {identifiers.*.stepp: [1]}", "no identifier has it. Did you mean 'step'?"),
        ("runs: 20", "claims: [{says: x, metric: steady_mes, lower: RS, than: NLMS}]", "Did you mean 'steady_mse'?"),
        ("runs: 20", "claims: [{says: x, metric: ndei, lower: RS, than: nlms}]", "Did you mean 'NLMS'?"),
        ("runs: 20", "evaluate: {protocol: holdout, train: 900}", "line 1: evaluate.train: rows 0:900 do not lie"),
        ("runs: 20", "regressors: {y: [0]}", "line 1: regressors.y: lags of the output start at 1"),
        ("runs: 20", "```yaml", "Remove the ``` lines"),
        ("  RS:", "\tRS:", "line 6: not valid YAML"),
    ],
)
def test_a_fault_is_refused_with_its_line(tmp_path, old, new, expected):
    with pytest.raises(InputError) as caught:
        load_plan(write(tmp_path, BASE.replace(old, new)))
    assert expected in str(caught.value)


def test_two_lines_are_a_config(tmp_path):
    plan = load_plan(write(tmp_path, "plant: sigmoid_fir\nidentifiers: [rls, rs_rls]"))
    assert plan.reported_trials() == 200
    assert settings(plan, "rs_rls")[0]["regressors"]["u"] == list(range(10))


def test_set_reaches_dotted_labels_swept_keys_and_tuned_options(tmp_path):
    text = BASE + "  RLS 0.9: {kind: rls, tune: {forgetting: [0.9, 1]}}\nsweep: {noise.snr_db: [10, 20]}"
    config = write(tmp_path, text)
    assert [each["forgetting"] for each in settings(load_plan(config), "RLS 0.9")] == [0.9, 1]
    plan = load_plan(config, ["identifiers.RLS 0.9.forgetting=95e-2", "noise.snr_db=5"])
    assert [each["forgetting"] for each in settings(plan, "RLS 0.9")] == [0.95]
    assert [point.study.scenario.noise.snr_db for point in plan.points] == [5]
    with pytest.raises(InputError, match="--set runs=many: runs: should be a valid integer"):
        load_plan(config, ["runs=many"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = load_plan(write(tmp_path, BASE))
    (tmp_path / "saved.yaml").write_bytes(f"# température ± 1°\n{BASE}".replace("\n", "\r\n").encode(encoding))
    assert load_plan(tmp_path / "saved.yaml").points == clean.points


def test_a_config_copied_from_a_web_page_reads_the_same():
    assert parse(BASE.replace(" ", "\xa0"), "text") == parse(BASE, "text")


@pytest.mark.parametrize("name", [name for name in shipped_configs() if name.startswith("rsrls")])
def test_shipped_configs_are_found_by_name(name):
    assert load_plan(name).claims


def test_a_config_whose_data_is_missing_can_be_skipped(tmp_path):
    absent = """
        from sysid_cli.core.errors import MissingData
        from sysid_cli.core.interfaces import Identifier

        class Absent(Identifier):
            def fit(self, train, rng): ...
            def model_post_init(self, context):
                raise MissingData("the tanks are not here.")
    """
    write(tmp_path, absent, "absent.py")
    configs = [write(tmp_path, BASE + "  A: ./absent.py", "needy.yaml"), write(tmp_path, BASE)]
    assert invoke("run", *configs, "--dry-run", cwd=tmp_path).returncode == 2
    done = invoke("run", *configs, "--dry-run", "--skip-missing-data", cwd=tmp_path)
    assert done.returncode == 0
    skipped, checked = done.stdout.splitlines()
    assert skipped.startswith(f"Skipped {configs[0]}") and skipped.endswith("the tanks are not here.")
    assert checked.startswith("trial: ")


CASES = """
    runs: 7
    identifiers: [rls]
    sweep:
      noise.snr_db: [10, 20]
      case:
        - {name: Hong, plant: hong, runs: 3, noise: {snr_db: 0}, evaluate.protocol: holdout}
        - name: drifting
          plant: {kind: sigmoid_fir, drift: random_walk}
          identifiers: [nlms, lms]
"""


def test_a_case_sets_several_keys_and_gives_way_to_the_sweep_and_to_set(tmp_path):
    def seen(*overrides):
        return [
            (point.values["case"], point.study.scenario.noise.snr_db, point.study.runs, *point.candidates)
            for point in load_plan(write(tmp_path, CASES), overrides).points
        ]

    assert seen("noise.snr_db=20") == [("Hong", 20, 3, "rls"), ("drifting", 20, 7, "nlms", "lms")]
    assert seen("runs=2", "case=Hong") == [("Hong", 10, 2, "rls"), ("Hong", 20, 2, "rls")]
    with pytest.raises(InputError, match="--set runs=x: runs: should be"):
        seen("runs=x")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("random_walk", "random", "line 8: plant.drift"),
        ("name: drifting", "name: Hong", "line 7: sweep.case.1.name: another case has this name"),
        ("name: Hong, ", "", "line 6: sweep.case.0: needs a 'name'"),
    ],
)
def test_a_fault_in_a_case_is_refused_with_its_line(tmp_path, old, new, expected):
    with pytest.raises(InputError, match=expected):
        load_plan(write(tmp_path, CASES.replace(old, new)), ["seed=2"])
