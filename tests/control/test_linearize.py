"""Linearisations against closed forms, python-control, and the model's own small steps."""

from dataclasses import replace

import control
import numpy as np
import pytest
import scipy.signal
from fitted import LINEAR, NETWORK, SPARSE, median_model, member
from support import coupled, plant_p

from sysid_cli import FittedModel, InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Record
from sysid_cli.fitted.control.linearize import linearize_system
from sysid_cli.identifiers.linear._system import LinearSystem


def exact(b, a, delay=0, dt=None, level=0.0, unit=1.0):
    """The model y = q^−delay · b/a · u, with these very weights."""
    rng = np.random.default_rng(0)
    y, u = unit * rng.standard_normal(1000) + level, rng.standard_normal(1000)
    record = Record(y, {"u": u}, step=dt)
    lags = {"y": list(range(1, len(a))), "u": list(range(delay, delay + len(b)))}
    fitted = member(LINEAR, record, **lags)
    weights = {f"y[k-{lag}]": -a[lag] for lag in lags["y"]}
    weights |= {f"u[k-{lag}]" if lag else "u[k]": unit * each for lag, each in zip(lags["u"], b, strict=True)}
    theta = [next((weights[n] for n in weights if n in term.name), 0.01 * unit) for term in fitted.equations()[0].terms]
    return FittedModel.of([replace(fitted, system=fitted.system.with_theta(np.array(theta)))], record)


def same_roots(ours, theirs, tolerance=1e-7):
    distances = np.abs(np.subtract.outer(ours, theirs))
    return len(ours) == len(theirs) and all(distances.min(axis=i, initial=9).max(initial=0) < tolerance for i in (0, 1))


@pytest.mark.parametrize("seed", range(12))
def test_random_transfer_functions(seed):
    rng = np.random.default_rng(seed)
    poles, zeros = rng.uniform(-0.9, 0.95, rng.integers(0, 4)), rng.uniform(-1.5, 1.5, rng.integers(0, 4))
    a, b, delay = np.atleast_1d(np.poly(poles)), 0.7 * np.atleast_1d(np.poly(zeros)), [0, 1, 3, 300][seed % 4]
    linear = exact(b, a, delay, dt=0.5).linearize()
    assert same_roots(linear.poles[linear.poles != 0], poles) and len(linear.poles) == len(linear.A)
    assert same_roots(linear.zeros[linear.zeros != 0], zeros)
    assert len(linear.A) == max(len(a) - 1, delay + len(b) - 1)
    assert linear.gain == pytest.approx(b.sum() / a.sum())
    assert linear.dead_time == 0.5 * max(delay - 1, 0)
    delayed, (time, step, _) = np.pad(b, (delay, 0)), linear.step()
    assert step == pytest.approx(scipy.signal.lfilter(delayed, a, np.ones(len(time))))
    assert step[-1] == pytest.approx(linear.gain, abs=0.05 * np.abs(step).max())
    omega, response, *_ = linear.frequency_response()
    assert response == pytest.approx(scipy.signal.freqz(delayed, a, 0.5 * omega)[1])
    if len(linear.A):
        assert scipy.signal.dstep(linear.to_scipy(), n=len(time))[1][0][:, 0] == pytest.approx(step)


def test_time_constants_leave_out_a_pole_that_a_zero_all_but_cancels():
    linear = exact(np.poly([0.9902]), np.poly([0.99, 0.9, 0.5]), 1, dt=0.5).linearize()
    assert linear.poles == pytest.approx([0.99, 0.9, 0.5])
    assert linear.time_constants == pytest.approx(-0.5 / np.log([0.99, 0.9, 0.5]))
    nearer = exact(np.poly([0.99005]), np.poly([0.99, 0.9, 0.5]), 1, dt=0.5).linearize()
    assert nearer.time_constants == pytest.approx(linear.time_constants[1:])


def test_several_outputs_agree_with_python_control():
    record = coupled(500)
    linear = FittedModel.of([member(LINEAR, record)], record).linearize()
    theirs = linear.to_control()
    assert (theirs.input_labels, theirs.output_labels, theirs.dt) == (["u", "v"], ["a", "b"], 1.0)
    assert same_roots(linear.poles, theirs.poles()) and same_roots(linear.zeros, theirs.zeros(), 1e-6)
    assert linear.gain == pytest.approx(control.dcgain(theirs))
    time, step, _ = linear.step()
    assert step == pytest.approx(control.step_response(theirs, time).outputs.transpose(2, 0, 1))
    omega, response, *_ = linear.frequency_response([0.01, 0.3, 3.0])
    assert response == pytest.approx(theirs(np.exp(1j * omega)).transpose(2, 0, 1))
    one = linear.channel("b", "u")
    assert one.gain == pytest.approx(linear.gain[1, 0])
    assert same_roots(one.zeros[one.zeros != 0], [z for z in theirs[1, 0].zeros() if 1e-6 < abs(z) < 1e6], 1e-5)


@pytest.mark.parametrize("settings", [LINEAR, {"kind": "subspace", "order": 3}], ids=lambda s: s["kind"])
def test_the_errors_of_a_frequency_response_are_those_of_differences(settings):
    record, omega = coupled(500), np.array([0.3, 3.0])
    whole = FittedModel.of([member(settings, record)], record).linearize()
    for linear in (whole, whole.channel("b", "u")):
        found = linear.frequency_response(omega)
        for part, errors in ((np.abs, found.magnitude_error), (np.angle, found.phase_error)):
            moved = linear.standard_error(lambda each, part=part: part(each.equations.response(np.exp(1j * omega))))
            assert errors.ravel() == pytest.approx(moved.ravel(), rel=1e-2)
        assert linear.gain_error == pytest.approx(linear.standard_error(lambda each: each.gain), rel=1e-2)


@pytest.mark.parametrize("settings", [SPARSE, NETWORK, {"kind": "state_space", "epochs": 3}], ids=lambda s: s["kind"])
def test_a_nonlinear_model_agrees_with_its_own_small_step(settings):
    record = plant_p(400)
    model = FittedModel.of([member(settings, record)], record)
    linear, u = model.linearize({"u": 0.5}), np.repeat([0.5, 0.5 + 1e-6], [400, 30])
    y = model.run(Record(np.zeros(430), {"u": u}), range(2, 430)).y[:, 0]
    assert y[399] == pytest.approx(linear.at["y"])
    assert (y[400:] - y[399]) / 1e-6 == pytest.approx(linear.step(30).response, abs=1e-4)


def test_the_operating_point_of_a_known_plant():
    """Its steady state is y = 0.8u/(0.5 − 0.3u)."""
    record = plant_p(noise=0.0, u=np.random.default_rng(0).uniform(0, 1, 500))
    model = FittedModel.of([member(LINEAR | {"basis": "polynomial"}, record, y=[1], u=[1, 2])], record)
    mean = record.inputs["u"].mean()
    assert model.linearize().gain == pytest.approx(0.4 / (0.5 - 0.3 * mean) ** 2)
    assert model.linearize({"y": 1.0}).at["u"] == pytest.approx(0.5 / 1.1)
    assert replace(model, means={}).linearize().at["u"] == pytest.approx(np.mean(model.ranges["u"]))
    assert linearize_system(model.members[0].system, {"y": 0.0, "u": 1.0}).poles[0] == pytest.approx(0.8)
    assert "outside its training range" in model.linearize({"u": 1.5}).notes[0]
    with pytest.raises(InputError, match="no input or output 'v'"):
        model.linearize({"v": 1})
    with pytest.raises(InputError, match="finite number"):
        model.linearize({"u": "nan"})


@pytest.mark.parametrize(("level", "unit"), [(1e6, 1.0), (0.0, 1e-6), (0.0, 1e6)])
def test_units_and_offsets_do_not_matter(level, unit):
    linear = exact([0.2], [1, -1.5, 0.56], 2, level=level, unit=unit).linearize()
    assert linear.poles == pytest.approx([0.8, 0.7]) and linear.gain == pytest.approx(unit * 0.2 / 0.06)


def test_integrators_and_unstable_models():
    linear = exact([-0.1], np.poly([1, 0.6]), 5, dt=2.0).linearize()
    assert (linear.gain, linear.integrators, linear.is_stable) == (-np.inf, 1, False)
    assert linear.integral_gain == pytest.approx(-0.1 / 0.4 / 2.0)
    assert "No steady state" in linear.notes[0]
    assert exact([0.1], np.poly([1, 1]), 1).linearize().integrators == 2
    unstable = exact([0.5], [1, -1.1], 1).linearize()
    assert (unstable.gain, unstable.poles[0]) == pytest.approx((-5, 1.1)) and not unstable.is_stable
    assert unstable.point.is_steady and np.isfinite(unstable.step().response).all()


def test_a_series_is_driven_by_its_innovations():
    y = scipy.signal.lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(5000))
    linear = FittedModel.of([member(LINEAR, Record(y), y=[1])], Record(y)).linearize()
    assert linear.inputs == ("e_y",) and linear.D.item() == 1
    assert linear.poles == pytest.approx([0.8], abs=0.03) and linear.gain == pytest.approx(1 / (1 - linear.poles[0]))


def test_an_ensemble_names_its_member_and_keeps_the_others(tmp_path):
    model = median_model(plant_p(400))
    model.save(tmp_path)
    linear = FittedModel.load(tmp_path).linearize()
    assert len(linear.members) == 3 and "median of 3 members" in linear.notes[0]
    assert linear.at["u"] == model.means["u"] and linear.gain in [each.gain for each in linear.members]


def test_a_state_that_nothing_drives_does_not_hide_the_steady_state():
    rng, columns = np.random.default_rng(0), (Column("u", 0, "input"),)
    for _ in range(10):
        matrix = rng.uniform(-0.2, 0.2, (5, 6))  # the output and four states, from the states, u and 1
        matrix[2] = [0, 0.9, 0, 0, 0, 0]
        system = LinearSystem.of(columns, ("y",), matrix, np.zeros(matrix.shape, bool), np.zeros(2))
        linear = linearize_system(system, {"y": 0.0, "u": 1.0})
        states = np.linalg.solve(np.eye(4) - matrix[1:, :4], matrix[1:, 4:].sum(axis=1))
        assert not linear.notes and linear.at["y"] == pytest.approx(matrix[0] @ [*states, 1, 1])
