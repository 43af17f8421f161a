"""What every identifier must do with its default settings. A new file is picked up by itself."""

import copy
import functools
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import P_LAGS, plant_p, rows_of

from sysid_cli import FittedModel, InputError, Stream, load
from sysid_cli.core.interfaces import Identifier, Plant, SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.fitted.saved import Member

# Options that have no default.
REQUIRED = {
    "seasonal_naive": {"period": 5},
    "ode": {
        "states": {"x": "gain*u - rate*x", "z": "gain*u - rate*z"},
        "outputs": {"y": "x", "a": "x", "b": "z"},
        "parameters": {"gain": 1, "rate": 1},
        "starts": 2,
    },
}
ALL = [SystemIdentifier.model_validate({"kind": kind, **REQUIRED.get(kind, {})}) for kind in SystemIdentifier.kinds()]
EXPANDED = SystemIdentifier.model_validate({"kind": "rls", "basis": "polynomial"})
COPIERS = copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))
ROW_MODELS = [identifier for identifier in ALL if isinstance(identifier, Identifier)]

# A plant for each family, with one output and with two that feed each other. Y stands for the output's own name, and
# X for the other's. Each plant's output spreads at least ten times as far as the noise.
NOISE = 0.02
LINEAR, PRODUCT = "0.3*Y[k-1] + 0.2*X[k-1] + 0.8*u[k-2]", "0.3*Y[k-1] + 0.2*X[k-1] + 0.8*u[k-2] + 0.3*u[k-1]*Y[k-1]"
PLANTS = {
    **dict.fromkeys(["sparse", "neural", "kernel", "state"], PRODUCT),
    **dict.fromkeys(["rs_rls", "nl_rls", "inverse_rls", "iterated_rls"], f"tanh({LINEAR})"),
    "least_squares": LINEAR,
    "process": "0.7*Y[k-1] + 0.8*u[k-2]",
    "block_oriented": "abs(u[k-1] + 0.6*u[k-2])",
    "physical": "0.5*Y[k-1] + 0.8*u[k-1]",
    "persistence": "Y[k-1] + 0*u[k-1]",
    "seasonal_naive": "Y[k-5] + 0*u[k-1]",
}
# The RMSE that it must reach, over the noise. Learning by gradient leaves a misadjustment.
ALLOWED = {"ipnlms": 2.0, "klms": 3.0}


@functools.cache
def learnt(identifier_text, count):
    """The identifier, the system that it finds in 3,000 rows of its family's plant, and 1,000 more."""
    identifier, names = SystemIdentifier.model_validate(json.loads(identifier_text)), "ab"[:count]
    text = PLANTS.get(identifier.kind()) or PLANTS.get(type(identifier).__module__.split(".")[2], LINEAR)
    equations = [f"{own}[k] = " + text.replace("Y", own).replace("X", names[-1 - i]) for i, own in enumerate(names)]
    plant, rng = Plant.model_validate({"kind": "equation", "equation": equations}), np.random.default_rng(0)
    inputs, noise = {"u": rng.uniform(-1, 1, 4000)}, NOISE * rng.standard_normal((4000, count))
    record = Record(plant.disturb(inputs, None, noise), inputs, tuple(names))
    columns = identifier.regressors(Regressors(y=[1], u=[1, 2])).columns(record)
    return identifier, identifier.identify(record.head(3000), columns, rng), record.tail(3000)


def system_of(identifier, count):
    return learnt(json.dumps(identifier.plain()), count)[1:]


def each(identifiers):
    return pytest.mark.parametrize("identifier", identifiers, ids=lambda identifier: identifier.kind())


def rows_for(identifier):
    return rows_of(plant_p(300), identifier.regressors(P_LAGS))


def start(identifier, rows):
    return identifier.start(rows.columns, np.random.default_rng(0))


@each(ALL)
def test_it_is_documented_and_its_settings_round_trip(identifier):
    assert type(identifier).__doc__
    assert all(field.description for field in type(identifier).model_fields.values())
    assert SystemIdentifier.model_validate(json.loads(json.dumps(identifier.plain()))) == identifier


@each(ALL)
@pytest.mark.parametrize("count", [1, 2])
def test_it_learns_a_plant_of_its_family_to_near_the_noise(identifier, count):
    system, test = system_of(identifier, count)
    errors = simulate(system, test, range(10, 1000), horizon=1).y[10:] - test.y[10:]
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < ALLOWED.get(identifier.kind(), 1.5) * NOISE


@each(ALL)
def test_a_fit_repeats_and_leaves_its_record_alone(identifier):
    record, untouched = plant_p(300), plant_p(300)
    columns = identifier.regressors(P_LAGS).columns(record)
    first, second = (identifier.identify(record, columns, np.random.default_rng(3)) for _ in range(2))
    assert first.state() == second.state()
    np.testing.assert_equal(record.signals, untouched.signals)


@each([*ALL, EXPANDED])
@pytest.mark.parametrize("count", [1, 2])
def test_it_survives_copying_and_saving_and_agrees_with_its_export(identifier, count, tmp_path):
    system, test = system_of(identifier, count)
    model, table = FittedModel.of([Member(identifier, system)], test), pd.DataFrame(test.head(60).signals)
    model.save(tmp_path / "model.json")
    expected = model.simulate(table)
    assert np.isfinite(expected[model.lag :]).all()
    for other in (load(tmp_path), *(copier(model) for copier in COPIERS)):
        np.testing.assert_allclose(other.simulate(table), expected, atol=1e-12)
    if system.code(["x"] * len(system.columns), ["s"] * system.order, "v") is None:
        with pytest.raises(InputError, match="cannot be exported"):
            model.export("python")
        return
    exec(model.export("python"), exported := {})
    np.testing.assert_allclose(exported["simulate"](table[["u"]], test.y[: model.lag]), expected, atol=1e-9)


@each(ROW_MODELS)
def test_a_row_model_predicts_as_its_rollout_does(identifier):
    system, test = system_of(identifier, 1)
    rows, [model] = rows_of(test, identifier.regressors(Regressors(y=[1], u=[1, 2]))), system.models
    np.testing.assert_allclose(
        simulate(system, test, range(10, 1000), 2).y[10::2, 0],
        model.predict(rows.within(range(10, 1000)).x[::2]),
        atol=1e-9,
    )


@each([identifier for identifier in ALL if identifier.streams()])
def test_streaming_is_the_same_in_any_blocks_and_never_looks_ahead(identifier):
    rows = rows_for(identifier)
    whole, model = start(identifier, rows).learn(rows.x, rows.y), start(identifier, rows)
    blocks = [model.learn(rows.x[part], rows.y[part]) for part in np.split(np.arange(len(rows)), [1, 2, 9, 150])]
    np.testing.assert_allclose(np.concatenate(blocks), whole, atol=1e-12)

    changed = replace(rows, x=rows.x.copy(), y=rows.y.copy())
    changed.x[101:], changed.y[100:] = 50 * rows.x[101:], -9.0
    np.testing.assert_array_equal(start(identifier, rows).learn(changed.x, changed.y)[:101], whole[:101])


@each([identifier for identifier in ALL if identifier.streams()])
def test_a_late_target_is_not_used_before_it_arrives(identifier):
    rows, delay = rows_for(identifier), 7
    late = start(identifier, rows).learn_late(rows.x, rows.y, delay)
    model = start(identifier, rows)
    model.learn(rows.x[:200], rows.y[:200])
    np.testing.assert_allclose(late[200 + delay], model.predict(rows.x[200 + delay :][:1])[0], atol=1e-9)


@each([*ROW_MODELS, EXPANDED])
def test_rows_of_another_width_are_refused(identifier):
    rows = rows_for(identifier)
    model = identifier.fit(rows, np.random.default_rng(0))
    for x in (rows.x[:, :-1], np.tile(rows.x, 2)):
        with pytest.raises(ValueError, match=r"regressors|mismatch"):
            model.predict(x)


@each([*(identifier for identifier in ALL if identifier.streams()), EXPANDED])
def test_a_copied_stream_goes_on_alike_and_apart(identifier):
    record, stream = plant_p(300), Stream(y=P_LAGS.y, u=P_LAGS.u, **identifier.plain())
    y, u = record.y[:, 0], record.inputs["u"]
    stream.update(y[:100], u[:100])
    first, *copies = (
        [*map(one.update, y[100:120], u[100:120], strict=True), *one.update(y[120:], u[120:])]
        for one in [stream, *(copier(stream) for copier in (*COPIERS, copy.copy))]
    )
    np.testing.assert_allclose(copies, [first] * 3, atol=1e-12)
