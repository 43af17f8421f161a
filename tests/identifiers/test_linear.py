"""The linear identifiers against known plants, direct solves, and data that cannot identify them."""

from dataclasses import replace

import numpy as np
import pytest
from linear_plants import NOISES, ORDERS, TRUE, B, F, distance, identified, poles_of, several, single, values_of
from scipy.optimize import least_squares
from scipy.signal import freqz, lfilter
from support import write

from sysid_cli import FittedModel, InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.execution.runner import run_plan
from sysid_cli.fitted.saved import Member
from sysid_cli.identifiers.linear._moments import Moments
from sysid_cli.report.figures import singular_values
from sysid_cli.results.format import find_experiments
from sysid_cli.results.stored import Results

KINDS = [*ORDERS, "subspace"]
GAIN, DIRECT = sum(B) / sum(F), Regressors(y=[1], u=[0, 1])


def linearised(system, record):
    return FittedModel.of([Member(SystemIdentifier.model_validate("arx"), system)], record).linearize()


def test_moments_are_those_of_the_lagged_rows():
    values, ages = np.random.default_rng(0).standard_normal((60, 2)), np.r_[:25, :3, :32]
    lagged = np.array([values[k - np.arange(5)].ravel() for k in np.flatnonzero(ages >= 4)])
    moments = Moments.of(values, ages, 4)
    np.testing.assert_allclose(moments.covariance, np.cov(lagged.T, bias=True), atol=1e-11)
    np.testing.assert_allclose(moments.means, lagged.mean(axis=0), atol=1e-14)


def test_arx_is_least_squares_in_the_users_units_and_spans_no_break():
    record = single(400, 0, NOISES["arx"])
    y, u = 300 + 7 * record.y[:, 0], 5 + 0.01 * record.inputs["u"]
    k = np.r_[3:150, 153:400]
    x = np.column_stack([-y[k - 1], -y[k - 2], u[k - 2], u[k - 3], np.ones(len(k))])
    weights, [sse], *_ = np.linalg.lstsq(x, y[k])
    names, values, errors = zip(
        *identified(Record(y, {"u": u}, breaks=(150,)), "arx", **ORDERS["arx"]).parameters(), strict=True
    )
    assert names == ("a1", "a2", "b2", "b3", "offset")
    np.testing.assert_allclose(values, weights, rtol=1e-6)
    np.testing.assert_allclose(errors, np.sqrt(np.linalg.inv(x.T @ x).diagonal() * sse / (len(k) - 5)), rtol=0.1)


def test_oe_finds_the_minimum_that_scipy_does():
    record = single(600, 1)
    y, u = record.y[:, 0] + 3, record.inputs["u"] + 1

    def errors(p):
        return y[3:] - p[4] - lfilter([1], [1, *p[2:4]], p[0] * u[1:-2] + p[1] * u[:-3], zi=p[5:])[0]

    best = least_squares(errors, [1, 0.5, -1.5, 0.7, 0, 0, 0]).x
    system = identified(Record(y, {"u": u}), "oe", **ORDERS["oe"], initial="estimated")
    for (_, value, error), expected in zip(system.parameters(), best[:5], strict=True):
        assert abs(value - expected) < 0.1 * error


@pytest.mark.parametrize("kind", ORDERS)
def test_automatic_orders_and_delay_are_the_true_ones(kind):
    found = identified(single(2000, 0, NOISES[kind]), kind).parameters()
    assert [name for name, *_ in found] == list(values_of(identified(single(200, 0), kind, **ORDERS[kind])))
    assert all(abs(value - TRUE.get(name, 0)) < 4 * error for name, value, error in found)


@pytest.mark.parametrize("kind", KINDS)
def test_noise_free_data_gives_the_exact_response(kind):
    record = single(300, 0, level=0)
    frequency, response, *_ = linearised(identified(record, kind), record).frequency_response()
    np.testing.assert_allclose(response, freqz(B, F, frequency)[1], rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_units_and_offsets_do_not_change_the_model(kind):
    record = single(500, 2)
    moved = Record(1e6 + 1e-2 * record.y, {"u": 1e4 * record.inputs["u"] - 1e7})
    first, second = (simulate(identified(each, kind), each, range(50, 500)).y[50:] for each in (record, moved))
    np.testing.assert_allclose((second - 1e6) / 1e-2, first, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_one_step_in_the_second_row_gives_the_gain(kind):
    k = np.arange(400)
    y = 20 + 2 * (1 - np.exp(-np.maximum(k - 13.4, 0) / 50)) + 0.01 * np.random.default_rng(0).standard_normal(400)
    record = Record(y, {"u": np.minimum(k, 1.0)})
    assert linearised(identified(record, kind), record).gain == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("kind", ["oe", "bj", "subspace"])
def test_short_recordings_each_get_their_own_first_state(kind):
    parts = [single(40, seed, level=0.002) for seed in range(6)]
    y, u = np.vstack([part.y for part in parts]), np.concatenate([part.inputs["u"] for part in parts])
    record = Record(y, {"u": u}, breaks=tuple(range(40, 240, 40)))
    assert distance(np.roots(F), poles_of(identified(record, kind, **ORDERS.get(kind, {})))) < 1e-3


@pytest.mark.parametrize("kind", ["oe", "bj", "subspace"])
def test_a_free_run_of_slow_responses_can_start_anywhere(kind):
    """The steady state of one row's inputs is ten times as far out as these responses ever go."""
    u, v, e = np.random.default_rng(0).standard_normal((3, 4000))
    y = lfilter([0, 0.1], [1, -0.99], u) + lfilter([0, 0.1], [1, -0.97], v)
    record = Record(y + 0.02 * e, {"u": u, "v": v})
    system, test = identified(record.head(3000), kind), record.tail(3000)
    for first in range(0, 500, 100):
        assert (
            np.nanmax(np.abs(simulate(system, test.tail(first), range(500)).y[:500, 0] - y[3000 + first :][:500]))
            < y.std()
        )


def test_each_input_gets_its_own_delay_and_orders():
    u, v, e = np.random.default_rng(0).standard_normal((3, 2000))
    record = Record(lfilter(B, F, u) + lfilter([0] * 25 + [2], [1, -0.5], v) + 0.2 * e, {"u": u, "v": v})
    expected = {"b2[u]": 1, "b3[u]": 0.5, "f1[u]": -1.5, "f2[u]": 0.7, "b25[v]": 2, "f1[v]": -0.5, "offset": 0}
    for options in ({}, {"delay": {"v": 25}, "nb": {"u": 2}, "nf": {"u": 2, "v": 1}}):
        assert values_of(identified(record, "oe", **options)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("refine", ["none", "prediction", "simulation"])
def test_subspace_finds_the_order_and_poles_of_three_outputs(refine):
    record, poles = several(1500, 0)
    system = identified(record, "subspace", refine=refine)
    assert system.order == 6 and distance(poles, poles_of(system)) < 0.01
    assert system.singular_values[5] > 3 * system.singular_values[6]


def test_feedback_biases_oe_and_not_the_others_even_if_a_direct_term_is_on_offer():
    record = single(20_000, 0, level=1.0, feedback=0.08)

    def error(kind, **options):
        frequency, response, *_ = linearised(identified(record, kind, DIRECT, **options), record).frequency_response()
        return np.abs(response - freqz(B, F, frequency)[1]).max() / GAIN

    assert error("oe", **ORDERS["oe"]) > 0.15
    assert max(error("bj"), error("subspace"), error("subspace", refine="none")) < 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_direct_term_is_found_in_open_loop(kind):
    u, e = np.random.default_rng(0).standard_normal((2, 500))
    record = Record(lfilter([2, 1], [1, -0.6], u) + 0.05 * e, {"u": u})
    assert linearised(identified(record, kind, DIRECT), record).D.item() == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("prior", ["ridge", "tc"])
def test_a_prior_is_the_posterior_mean_and_beats_least_squares_on_few_rows(prior):
    records, lags = [single(150, seed, ([1], [1]), level=1.0) for seed in range(8)], np.arange(40)
    options, truth = {"na": 0, "nb": 40, "delay": 1}, lfilter(B, F, np.eye(41)[0])[1:]

    def weights(record, **more):
        return np.array(list(values_of(identified(record, "arx", **options, **more)).values())[:-1])

    shrunk, plain = (np.var([weights(each, **more) - truth for each in records]) for more in ({"prior": prior}, {}))
    assert shrunk < 0.8 * plain
    u, y = records[0].inputs["u"], records[0].y[40:, 0]
    x = u[np.arange(40, 150)[:, None] - 1 - lags]
    x, kernel = x - x.mean(axis=0), 0.8 ** np.maximum.outer(lags, lags) if prior == "tc" else np.diag(0.8**lags)
    expected = np.linalg.solve(x.T @ x + 3 * u.var() * np.linalg.inv(kernel), x.T @ y)
    np.testing.assert_allclose(weights(records[0], prior=prior, decay=0.8, strength=3), expected, atol=1e-8)


def unidentifiable():
    record, k = single(300, 0), np.arange(300)
    y, u = record.y[:, 0], record.inputs["u"]
    yield "'v' never changes", replace(record, inputs={"u": u, "v": np.ones(300)})
    yield "'y' never changes", replace(record, y=np.ones(300))
    yield "in step with the other inputs", replace(record, inputs={"u": u, "v": 3 - 2 * u})
    yield "move the set point", replace(record, inputs={"u": -0.1 * y})
    yield "needs 8 rows", record.head(5)
    yield "needs 8 rows", replace(record, breaks=tuple(k[1:]))


@pytest.mark.parametrize("kind", KINDS)
def test_data_that_cannot_identify_a_model_is_refused_with_the_cause(kind):
    for message, record in unidentifiable():
        with pytest.raises(InputError, match=message):
            identified(record, kind)


@pytest.mark.parametrize(
    ("message", "record", "kind", "options"),
    [
        ("single sine", replace(single(300, 0), inputs={"u": np.sin(np.arange(300) / 5)}), "oe", ORDERS["oe"]),
        ("a pole cancels a zero", single(300, 0, level=0), "oe", {"nb": 3, "nf": 3, "delay": 2}),
        ("a pole cancels a zero", single(300, 0, level=0), "arx", {"na": 3, "nb": 3, "delay": 2}),
        ("too few for 21", single(30, 0), "arx", {"na": 10, "nb": 10, "delay": 1}),
        ("keeps 'u' from acting", single(30, 0), "bj", {"delay": 40}),
        ("Lower `order`", single(30, 0), "subspace", {"order": 12}),
        ("Did you mean 'u'", single(30, 0), "arx", {"nb": {"uu": 2}}),
        ("needs an input", replace(single(30, 0), inputs={}), "oe", {}),
    ],
)
def test_a_structure_that_the_data_cannot_identify_is_refused(message, record, kind, options):
    with pytest.raises(InputError, match=message):
        identified(record, kind, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_any_short_record_gives_a_finite_model_or_a_message(kind):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = int(rng.integers(9, 60))
        u = [
            rng.standard_normal(rows),
            1.0 * (np.arange(rows) > rng.integers(rows - 2)),
            rng.integers(0, 2, rows) * 1.0,
        ]
        y = np.round(lfilter([0, 1], [1, -rng.uniform(0, 1.05)], u[seed % 3]) + seed % 2 * rng.standard_normal(rows), 1)
        record = Record(y, {"u": u[seed % 3]})
        try:
            system = identified(record, kind)
        except InputError:
            continue
        assert simulate(system, record, range(rows), 1).diverged_at is None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["armax", "oe", "bj", "subspace"])
def test_intervals_hold_the_truth_in_coloured_noise(kind):
    parameters, magnitudes = [], []
    for seed in range(200):
        record = single(1000, seed, NOISES[kind])
        system = identified(record, kind, **ORDERS.get(kind, {"order": 2, "delay": 2}))
        parameters.append([abs(value - TRUE.get(name, 0)) < 1.96 * error for name, value, error in system.parameters()])
        frequency, response, errors, _ = linearised(system, record).frequency_response(np.geomspace(0.01, 3, 12))
        magnitudes.append(np.abs(np.abs(response) - np.abs(freqz(B, F, frequency)[1])) < 1.96 * errors)
    assert 0.92 <= np.mean(magnitudes) <= 0.98
    assert kind == "subspace" or 0.92 <= np.mean(parameters) <= 0.98  # a state's basis has no true value


def test_a_run_stores_the_singular_values_and_draws_them(tmp_path):
    config = "runs: 2\nplant: {kind: transfer_function, b: [0, 1], a: [1, -1.5, 0.7]}\nnoise: {std: 0.1}\n"
    run_plan(load_plan(write(tmp_path, config + "identifiers: [subspace]")), tmp_path, 1, progress=False)
    results = Results(*find_experiments(tmp_path))
    table = results.table("singular_values")
    assert table[table["kept"]].groupby("run")["state"].max().tolist() == [2, 2]
    [drawn] = singular_values.make(results)
    assert drawn.figure.axes[0].lines[1].get_xdata().tolist() == [1, 2]
