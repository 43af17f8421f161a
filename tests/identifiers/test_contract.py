"""What every identifier must do with its default settings. A new file is picked up by itself."""

import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from support import P_LAGS, plant_p, rows_of

from sysid_cli import Stream
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.simulation import simulate

# Options that have no default.
REQUIRED = {"seasonal_naive": {"period": 5}}
ALL = [Identifier.model_validate({"kind": kind, **REQUIRED.get(kind, {})}) for kind in Identifier.kinds()]
EXPANDED = Identifier.model_validate({"kind": "rls", "basis": "polynomial"})
COPIERS = copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))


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
    assert Identifier.model_validate(json.loads(json.dumps(identifier.plain()))) == identifier


@each(ALL)
def test_a_fit_repeats_and_leaves_its_rows_alone(identifier):
    rows, untouched = rows_for(identifier), rows_for(identifier)
    first, second = (identifier.fit(rows, np.random.default_rng(3)) for _ in range(2))
    predictions = first.predict(rows.x)
    assert predictions.shape == rows.y.shape
    assert np.isfinite(predictions).all()
    np.testing.assert_array_equal(predictions, first.predict(rows.x))
    np.testing.assert_array_equal(predictions, second.predict(rows.x))
    np.testing.assert_array_equal(rows.x, untouched.x)
    np.testing.assert_array_equal(rows.y, untouched.y)


@each(ALL)
def test_a_restored_model_and_a_one_step_simulation_predict_the_same(identifier):
    rows = rows_for(identifier)
    model = identifier.fit(rows, np.random.default_rng(0))
    restored = identifier.restore(rows.columns, json.loads(json.dumps(model.state(), allow_nan=False)))
    np.testing.assert_allclose(restored.predict(rows.x), model.predict(rows.x), atol=1e-12)
    stepped = simulate(model, rows.record, rows.columns, range(300), horizon=1).y
    np.testing.assert_allclose(stepped[rows.rows], model.predict(rows.x), atol=1e-9)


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


@each([*ALL, EXPANDED])
def test_a_copy_predicts_alike_and_rows_of_another_width_are_refused(identifier):
    rows = rows_for(identifier)
    model = identifier.fit(rows, np.random.default_rng(0))
    for copier in COPIERS:
        np.testing.assert_array_equal(copier(model).predict(rows.x), model.predict(rows.x))
    for x in (rows.x[:, :-1], np.tile(rows.x, 2)):
        with pytest.raises(ValueError, match=r"regressors|mismatch"):
            model.predict(x)


@each([*(identifier for identifier in ALL if identifier.streams()), EXPANDED])
def test_a_copied_stream_goes_on_alike_and_apart(identifier):
    record, stream = plant_p(300), Stream(y=P_LAGS.y, u=P_LAGS.u, **identifier.plain())
    y, u = record.y, record.inputs["u"]
    stream.update(y[:100], u[:100])
    first, *copies = (
        [*map(one.update, y[100:120], u[100:120]), *one.update(y[120:], u[120:])]
        for one in [stream, *(copier(stream) for copier in (*COPIERS, copy.copy))]
    )
    np.testing.assert_allclose(copies, [first] * 3, atol=1e-12)
