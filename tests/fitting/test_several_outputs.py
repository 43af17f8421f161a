"""Outputs that feed each other, from a config, from the command and in a stream."""

import ctypes
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import coupled, invoke, run

import sysid_cli

NOISE = 0.02


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, record = tmp_path_factory.mktemp("two"), coupled(1200, noise=0)
    table = pd.DataFrame(record.signals)
    table[["a", "b"]] += NOISE * np.random.default_rng(5).standard_normal((1200, 2))
    table[:800].to_csv(folder / "log.csv", index=False)
    table[800:].to_csv(folder / "new.csv", index=False)
    done = invoke("fit", "log.csv", *"-u u -u v -y a -y b --effort quick --out model".split(), cwd=folder)  # noqa: SIM905
    assert done.returncode == 0, done.stderr
    return folder, sysid_cli.load(folder / "model"), pd.read_csv(folder / "new.csv")


def test_the_free_run_is_within_the_noise_on_both_outputs(fitted):
    folder, model, new = fitted
    assert (model.evaluate(new).rmse < 1.15 * NOISE).all()
    assert "b: RMSE" in invoke("predict", "model", "new.csv", cwd=folder).stdout
    written = pd.read_csv(folder / "predictions.csv")
    assert_allclose(written[["prediction_a", "prediction_b"]], model.simulate(new))
    assert [line.partition("[")[0] for line in model.export("text").splitlines()] == ["a", "b"]


def test_exported_python_and_c_agree_with_predict(fitted):
    folder, model, new = fitted
    u, y = (np.ascontiguousarray(new[list(names)]) for names in (model.inputs, model.outputs))
    exec(model.export("python"), exported := {})
    assert_allclose(exported["simulate"](u, y[: model.lag]), model.simulate(new), atol=1e-10)
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    (folder / "model.c").write_text(model.export("c"))
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True)
    library, state, stepped = ctypes.CDLL(str(folder / "model.so")), (ctypes.c_double * 100_000)(), np.empty(y.shape)
    library.model_reset(state)
    for inputs, measured, predicted in zip(u, y, stepped, strict=True):
        library.model_step(state, inputs.ctypes, predicted.ctypes)
        library.model_measure(state, measured.ctypes)
    assert_allclose(stepped, model.predict(new), atol=1e-10)


def test_the_wrong_number_of_outputs_is_refused(fitted):
    _, model, new = fitted
    with pytest.raises(sysid_cli.InputError, match="has 2 outputs"):
        model.simulate(new, y="a")


@pytest.mark.parametrize("protocol", ["holdout", "prequential"])
def test_a_config_scores_and_draws_each_output(tmp_path, protocol):
    config = f"""
        runs: 2
        samples: 600
        plant:
          kind: equation
          equation: ["a[k] = 0.5*a[k-1] + 0.3*b[k-1] + u[k-1]", "b[k+1] = 0.4*b[k] - 0.2*a[k]*u[k] + 10*v[k]"]
        noise: {{snr_db: 30, enters: equation}}
        evaluate: {protocol}
        identifiers:
          RLS: {{kind: rls, basis: polynomial}}
          last: persistence
        claims: [{{says: It learns b, metric: ndei_b, of: RLS, at_most: 0.3}}]
    """
    results = run(tmp_path, config, "plant.equation.0=a[k] = 0.5*a[k-1] + 0.03*b[k-1] + u[k-1]")
    trials = results.trials.query("identifier == 'RLS'")
    assert_allclose(trials["one_step_mse"], (trials["one_step_mse_a"] + trials["one_step_mse_b"]) / 2)
    for name in "ab":
        settled = trials[f"steady_mse_{name}" if protocol == "prequential" else f"one_step_mse_{name}"]
        assert_allclose(settled, trials[f"noise_variance_{name}"], rtol=0.35)
    sysid_cli.plot(results)
    assert {f"prediction_one_step_{name}.png" for name in "ab"} <= {p.name for p in results.folder.glob("figures/*")}


def test_narendras_fifth_example_follows_its_equations(tmp_path):
    config = (
        "{runs: 1, samples: 400, plant: {kind: narendra, example: 5}, identifiers: {net: {kind: mlp, hidden: [8]}}}"
    )
    results = run(tmp_path, config)
    assert results.trials[["free_run_ndei_y1", "free_run_ndei_y2"]].max().max() < 0.2
    assert set(results.table("predictions")["output"]) == {"y1", "y2"}


def test_a_stream_learns_several_outputs_by_sample_or_by_block():
    record = coupled(400)
    u = np.column_stack(list(record.inputs.values()))
    lags = {"y": {"a": [1], "b": [1]}, "u": {"u": [1], "v": [1, 2]}, "basis": "polynomial"}
    whole, stepped = (sysid_cli.Stream("rls", **lags) for _ in range(2))
    predictions = whole.update(record.y, u)
    assert np.std(predictions[200:] - record.y[200:], axis=0).max() < 0.012
    assert_allclose([stepped.update(*sample) for sample in zip(record.y, u, strict=True)], predictions, atol=1e-9)
    assert_allclose(stepped.predict([0.1, 0.2]), whole.update([0.0, 0.0], [0.1, 0.2]), atol=1e-9)
