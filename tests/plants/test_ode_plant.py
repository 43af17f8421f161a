import numpy as np
import physics
import pytest
from pydantic import ValidationError

from sysid_cli.core.errors import Diverged
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.rollout import Rollout
from sysid_cli.plants._expression import BINARY_FUNCTIONS, UNARY_FUNCTIONS
from sysid_cli.plants.physical._accuracy import runs_of
from sysid_cli.plants.physical._system import METHODS, Dynamics, Integrator, OdeSystem

NUMPY = {"atan": np.arctan, "min": np.minimum, "max": np.maximum, "step": lambda x: np.heaviside(x, 1)}
LIMITS = np.array([[-1e9], [1e9]])


def plant(states, outputs=None, **options):
    return Plant.model_validate({"kind": "ode", "states": states, "outputs": outputs or {"y": "x"}, **options})


def respond(made, samples=50, **inputs):
    return made.simulate(inputs, samples, None).output


def rollout(made, integrator, values=(), first=0.4, rows=10):
    dynamics = Dynamics.of(made, ("y",), tuple(made.parameters))
    system = OdeSystem(dynamics=dynamics, step=0.2, values=np.array(values, float), integrator=integrator)
    runs = runs_of(np.zeros((rows, 0)), np.zeros((rows, 1)), np.arange(rows))
    return Rollout(system, runs, LIMITS, np.full((1, system.order), first))


@pytest.mark.parametrize(
    ("case", "initial"),
    [(physics.motor, {"w": 3}), (physics.tanks, {"upper": 2, "lower": 4}), (physics.reactor, {"a": 3, "b": 0.0012})],
)
def test_it_agrees_with_an_independent_solution(case, initial):
    case = case(200)
    made = plant(case.states, case.outputs, parameters=case.truth, initial=initial, step=case.step)
    errors = respond(made, 200, **case.inputs).reshape(200, -1) - case.y
    assert (np.abs(errors).max(axis=0) < (2e-4 if "w" in initial else 2e-5) * case.y.std(axis=0)).all()


def test_friction_holds_a_shaft_still():
    y = respond(plant({"x": "u - step(x) + step(-x)"}, initial={"x": 1}, step=0.1), u=np.full(50, 0.5))
    np.testing.assert_allclose(y[:20], 1 - 0.05 * np.arange(20), atol=1e-9)
    assert np.abs(y[22:]).max() < 1e-12


def test_an_empty_tank_stays_empty():
    y = respond(plant({"x": "-sqrt(x)"}, initial={"x": 1}, step=0.1))
    np.testing.assert_allclose(y, np.maximum(1 - 0.05 * np.arange(50), 0) ** 2, atol=1e-5)


@pytest.mark.parametrize(("method", "order"), [("runge_kutta", 4), ("rosenbrock", 3)])
def test_each_integrator_has_its_order(method, order):
    made, times = plant({"x": "x*(1 - z)", "z": "z*(1 - x)"}), 0.2 * np.arange(10)
    exact = 1 / (1 + 1.5 * np.exp(-times))
    errors = [np.abs(rollout(made, Integrator(method, n)).predictions()[:, 0] - exact).max() for n in (4, 8)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "term",
    [f"{name}(b*x - 0.1)" for name in UNARY_FUNCTIONS]
    + ["min(b*x, z)", "max(b*x, z)", "x^b", "x/(b + x)", "(b*x)^-3", "sign(b*x - 0.7)", "step(0.7 - b*x)"],
)
def test_derivatives_are_exact_and_exported_code_agrees(term, method):
    made = plant({"x": f"a*z - 0.2*{term}", "z": "1 - z*x"}, {"y": "x*b + z"}, parameters={"a": 1, "b": 1})
    integrator, values = Integrator(method, 2), np.array([0.5, 1.3])
    run = rollout(made, integrator, values, rows=5)
    [(_, y, jacobian)] = run.jacobians(np.zeros((1, 2, 2)))
    for index, step in enumerate(1e-6 * np.eye(2)):
        up, down = (rollout(made, integrator, values + each, rows=5).predictions() for each in (step, -step))
        np.testing.assert_allclose(jacobian[:, :, index], (up - down) / 2e-6, atol=1e-6)

    lines, results = run.system.written([], ["x", "z"], "v")
    scope, outputs = vars(np) | {"x": 0.4, "z": 0.4, "pow": pow, "atan": np.arctan}, []
    for _ in range(5):
        exec("\n".join(map(" = ".join, lines)) + f"\ny, x, z = {', '.join(results)}", scope)
        outputs.append(scope["y"])
    np.testing.assert_allclose(outputs, y[:, 0], rtol=1e-9)


@pytest.mark.parametrize("name", UNARY_FUNCTIONS + BINARY_FUNCTIONS)
def test_functions_agree_with_numpy(name):
    a, b = np.random.default_rng(0).uniform(0.1 if name in ("log", "sqrt") else -1, 1, (2, 50))
    text, arguments = (f"{name}(a, b)", (a, b)) if name in BINARY_FUNCTIONS else (f"{name}(a)", (a,))
    expected = (NUMPY.get(name) or getattr(np, name))(*arguments)
    np.testing.assert_allclose(respond(plant({"x": 0}, {"y": text}), a=a, b=b), expected)


def test_any_name_can_be_used():
    made = plant({"x": "lambda*'Flow (m^3/s)' - k*µ*x + 0*e*1e-3"}, parameters={"lambda": 2, "k": 0.5, "µ": 2})
    assert made.input_names() == ["Flow (m^3/s)", "e"]
    y = respond(made, **dict.fromkeys(made.input_names(), np.ones(50)))
    np.testing.assert_allclose(y, 2 * (1 - np.exp(-np.arange(50))), atol=1e-5)


def test_a_chaotic_plant_can_be_simulated():
    lorenz = {"x": "10*(v - x)", "v": "x*(28 - z) - v", "z": "x*v - 8/3*z"}
    assert respond(plant(lorenz, initial={"x": 1}, step=0.02), 3000).std() == pytest.approx(7.9, abs=0.5)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ({"x": "exp(x)"}, "blow up|too stiff"),
        ({"x": "log(x)"}, "no value"),
        ({"x": "v", "v": "1 - 2e5*x"}, "too fast"),
        ({"x": "900*(x - 1)"}, "blow up|too fast"),
    ],
)
def test_a_plant_that_cannot_be_integrated_says_why(states, expected):
    with pytest.raises(Diverged, match=expected):
        respond(plant(states))


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"states": {"x": "__import__('os').getcwd()"}}, "only numbers"),
        ({"states": {"x": "open('f')"}}, "unknown function 'open'"),
        ({"states": {"x": "x.real"}}, "only numbers"),
        ({"states": {"x": "x[k-1]"}}, "no time in brackets"),
        ({"states": {"x": "2 x"}}, "cannot read '2 x'"),
        ({"states": {"x": "a(1 - x)"}}, "product needs"),
        ({"states": {"x": "-y"}}, "'y' is an output"),
        ({"parameters": {"gian": 1}}, "Did you mean 'gain'"),
        ({"parameters": {"x": 1}}, "name is taken"),
        ({"parameters": {"gain": {"value": 1, "max": 0}}}, "between `min` and `max`"),
        ({"parameters": {"gain": True}}, "true and false"),
        ({"initial": {"z": 1}}, "no such state"),
    ],
)
def test_a_bad_block_is_refused(block, expected):
    with pytest.raises(ValidationError, match=expected):
        plant(**{"states": {"x": "gain - x"}} | block)
