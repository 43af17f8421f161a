"""Whatever a config says, it is run or refused with exit 2. An exception fails these tests."""

import json
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SMALL, write

from sysid_cli.cli.main import cli
from sysid_cli.core.interfaces import Plant, SystemIdentifier
from sysid_cli.data.noise import Noise
from sysid_cli.data.signals import Signal
from sysid_cli.evaluation.settings import Evaluation
from sysid_cli.experiment.config.keys import Extras, Setup
from sysid_cli.results.presentation import Figures

BASE = {
    "runs": 2,
    "samples": 60,
    "plant": {"kind": "sigmoid_fir", "taps": 2},
    "noise": {"snr_db": 20},
    "identifiers": {"A": {"kind": "nlms"}},
}
KEYS = [
    *Setup.model_fields,
    *Extras.model_fields,
    *(f"evaluate.{name}" for name in Evaluation.model_fields),
    *(f"plant.{name}" for name in ("kind", "taps", "gain", "drift", "drift.at")),
    *(f"identifiers.A.{name}" for name in ("kind", "step", "tune", "tune.step", "regressors", "basis")),
    *("identifiers.*.step", "identifiers.", "noise.snr_db", "regressors.y", "regressors.u", "regressors.ahead"),
    *("tuning.runs", "tuning.validation", "tuning.metric", "sweep.case", "sweep.seed", "claims.0", "data.file", "a..b"),
]
WORDS = ["nlms", "hong", "holdout", "abrupt", "sine", "10:30", "30:", "ndei", "", "x.py", "../x", "$a_b$", "=1+1"]
scalars = st.one_of(
    st.integers(-1, 70),
    st.sampled_from([None, True, 0.01, 0.5, 0.99, 1e-300, 1e300, 10**30, *WORDS]),
    st.text(max_size=3),
)
names = st.sampled_from(["kind", "name", "y", "u", "step", "says", "metric", *KEYS])
values = scalars | st.lists(scalars, max_size=2)
values |= st.recursive(scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(names, x, max_size=3), max_leaves=5)

terms = st.sampled_from(["y[k-1]", "u[k]", "v[k-3]", "k", "pi", "0", "0.5", "-2", "1e300", "y[k]", "u[k-70]", "x"])
equations = st.recursive(
    terms,
    lambda x: (
        st.builds("({}){}({})".format, x, st.sampled_from("+-*/^"), x)
        | st.builds("{}({})".format, st.sampled_from(["exp", "log", "sqrt", "tan", "step", "max", "eval"]), x)
    ),
    max_leaves=6,
)


def outcome(text, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        config = write(Path(folder), text)
        done = CliRunner().invoke(
            cli, ["run", str(config), "--out", folder, "-j", "1", *arguments], catch_exceptions=False
        )
        assert done.exit_code in (0, 2), done.output
        if done.exit_code == 2:
            assert "Error: " in done.stderr
        elif "--dry-run" not in arguments:
            assert (Path(folder) / "trial/trials.parquet").exists()
    return done


@settings(max_examples=300)
@given(st.sampled_from(KEYS), values, st.sampled_from(["set", "sweep", "case", "file"]))
def test_any_value_for_any_key(key, value, way):
    sweeps = {"sweep": {key: [value]}, "case": {"case": [{"name": "one", key: value}]}}
    config = BASE | ({"sweep": sweeps[way]} if way in sweeps else {key: value} if way == "file" else {})
    outcome(json.dumps(config, ensure_ascii=False), *(["--set", f"{key}={json.dumps(value)}"] if way == "set" else []))


@settings(max_examples=200)
@given(st.data(), values)
def test_any_value_for_any_option_of_any_kind(data, value):
    family = data.draw(st.sampled_from([Plant, SystemIdentifier, Signal, Noise]))
    kind = data.draw(st.sampled_from(family.kinds()))
    entry = {"kind": kind, data.draw(st.sampled_from(["tune", *family.find(kind).model_fields])): value}
    key = {Plant: "plant", Signal: "input", Noise: "noise"}.get(family)
    outcome(json.dumps(BASE | ({key: entry} if key else {"identifiers": {"A": entry}})), "--dry-run")


@settings(max_examples=100)
@given(st.sampled_from(list(Figures.model_fields)), values)
def test_any_value_for_any_key_of_figures(key, value):
    outcome(json.dumps(BASE | {"figures": {key: value}}), "--dry-run")


@settings(max_examples=200)
@given(st.integers(0, len(SMALL)), st.integers(0, 4), st.text("{}[],:&*!|>'\"\\#%?<- \t\nxU1.", max_size=5))
def test_any_slip_in_the_text(start, length, slip):
    outcome(SMALL[:start] + slip + SMALL[start + length :], "--dry-run")


@settings(max_examples=80)
@given(equations | st.text("yuk[]()+-*/^=.,01e ", max_size=12), st.sampled_from(["prequential", "holdout"]))
def test_any_equation(equation, protocol):
    outcome(json.dumps(BASE | {"plant": {"kind": "equation", "equation": equation}, "evaluate": protocol}))


def numbers(count):
    return list(range(1, count + 1))


def aliases(first):
    return f"a0: &a0 {first}\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


TUNED = {"A": {"kind": "nlms", "tune": {"step": [1 / n for n in numbers(100)]}}}
LIMITS = {
    "size": ("#" * 250_001, "limit is 250,000 bytes"),
    "nesting": ("a: " + "[" * 100_000, "more than 32 levels"),
    "nested lists": ("- " * 100_000, "more than 32 levels"),
    "alias of itself": ("a: &a [*a]", "an alias holds itself"),
    "aliases": (aliases("1"), "more than 200,000 values"),
    "aliases of long text": (aliases("x" * 100_000), "more than 2,000,000 characters"),
    "points": ({"sweep": {key: numbers(1000) for key in ("seed", "samples", "runs")}}, "limit is 10,000"),
    "settings": ({"sweep": {"seed": numbers(100), "runs": numbers(100)}, "identifiers": TUNED}, "limit is 500,000"),
    "trials": ({"runs": 10**8, "sweep": {"seed": numbers(11)}}, "limit is 1,000,000,000"),
    "samples": ({"samples": 10**9}, "samples: should be less than or equal to 100000000"),
    "taps": ({"plant": {"kind": "sigmoid_fir", "taps": 5000}}, "taps: should be less than or equal to 4096"),
    "memory": ({"samples": 10**8, "plant": {"kind": "sigmoid_fir", "taps": 4096}}, "Lower `samples`"),
    "equation": ({"plant": {"kind": "equation", "equation": "u[k]+" * 1000 + "1"}}, "up to 4,000 characters"),
    "pool": (
        {"regressors": {"u": numbers(20)}, "basis": {"kind": "polynomial", "degree": 9}, "identifiers": ["lar"]},
        "250,000",
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_past_a_limit_the_refusal_says_what_to_lower(limit):
    config, expected = LIMITS[limit]
    done = outcome(config if isinstance(config, str) else json.dumps(BASE | config))
    assert done.exit_code == 2
    assert expected in done.stderr


def test_a_dry_run_prints_a_memory_that_grows_with_the_samples():
    printed = [outcome(SMALL, "--dry-run", "--set", f"samples={count}").stdout for count in (100, 10**7)]
    assert "40 trials" in printed[0]
    assert [text.partition("Expected memory: about ")[2].split()[1] for text in printed] == ["MB", "GB"]
