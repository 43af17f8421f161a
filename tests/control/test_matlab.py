"""The exported MATLAB script, as Octave and its control package run it."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from fitted import LINEAR, median_model, member, sparse_model
from scipy.signal import lfilter
from support import identify, plant_p

from sysid_cli import FittedModel
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.record import Record
from sysid_cli.fitted.saved import Member

control = pytest.importorskip("control")
pytestmark = pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave and its control package")

ODD_NAMES = ["it's $\\x{0}$ <b>=1\n%}é", '温度 (°C) "a.b"', "end", "1st; exit ..."]
ROWS = 120
# Each name goes as its bytes, which are the same in any locale.
CHECK = f"""
pkg load control
source exported.m
u = cos((1:{ROWS})' .^ 2 * (1:numel(u0)));
y = lsim(sys, u, (0:{ROWS - 1})' * Ts);
names = cellfun(@(name) num2cell(double(name)), [sys.InputName; sys.OutputName], 'UniformOutput', false);
printf('%s', jsonencode(struct('y', y'(:), 'dt', sys.Ts, 'at', [u0; y0], 'names', {{names}})));
"""


def lags(delays, outputs=1):
    rng = np.random.default_rng(0)
    u = np.repeat(rng.standard_normal((len(delays), 30)), 20, axis=1)
    paths = [
        lfilter(np.pad([0.2, 0.1], (delay, 0)), [1, -0.85], x) for delay, x in zip(delays, u - u[:, :1], strict=True)
    ]
    y = np.column_stack(paths) @ rng.uniform(0.5, 2, (len(delays), outputs))
    inputs = {f"u{j}": 50 + each for j, each in enumerate(u)}
    return Record(y - 7 + 0.01 * rng.standard_normal(y.shape), inputs, tuple(f"y{i}" for i in range(outputs)))


def model_of(settings, record):
    identifier = SystemIdentifier.model_validate(settings)
    return FittedModel.of([Member(identifier, identify(identifier, record))], record)


def by_lags(record, **lags):
    return FittedModel.of([member(LINEAR, record, **lags)], record)


MODELS = {
    "process": lambda: model_of("process", replace(lags([3]), step=0.25, time_name="t")),
    "long dead times": lambda: model_of("process", lags([40, 2], outputs=2)),
    "integrator": lambda: model_of("process", replace(lags([2]), y=np.cumsum(lags([2]).y + 7))),
    "subspace": lambda: model_of("subspace", lags([1, 2], outputs=3)),
    "odd names": lambda: model_of("process", lags([1, 5], outputs=2).renamed(ODD_NAMES[:2], ODD_NAMES[2:])),
    "direct term": lambda: by_lags(lags([0]), y=[1], u=[0, 1]),
    "series": lambda: by_lags(replace(lags([1]), inputs={}), y=[1, 2]),
    "nonlinear": lambda: sparse_model(plant_p()),
    "ensemble": lambda: median_model(plant_p()),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_script_builds_the_system_that_python_control_gets(name, tmp_path):
    linear = (model := MODELS[name]()).linearize()
    (tmp_path / "exported.m").write_text(model.export("matlab"))
    done = subprocess.run(["octave", "-qf", "--eval", CHECK], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    found, signals = json.loads(done.stdout), [*linear.inputs, *linear.outputs]
    u = np.cos(np.outer(np.arange(1, len(linear.inputs) + 1), np.arange(1, ROWS + 1) ** 2))
    expected = control.forced_response(linear.to_control(), np.arange(ROWS) * linear.dt, u, squeeze=False).outputs
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(found["y"], expected.T.ravel(), atol=1e-9)
    assert found["dt"] == linear.dt
    assert found["at"] == pytest.approx([linear.at.get(each, 0.0) for each in signals])
    assert [bytes(each).decode() for each in found["names"]] == signals
