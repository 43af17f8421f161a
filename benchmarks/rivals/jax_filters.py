"""The adaptive filters in float64 JAX, with `vmap` over runs and `scan` over time.

As a script it does the experiment of a config such as drifting_plant.yaml: it tunes every filter, runs the
best setting, and saves the mean curves. Data are made in NumPy, where that is faster than in JAX.
"""

import functools
import itertools
import json
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import yaml
from numpy.lib.stride_tricks import sliding_window_view

jax.config.update("jax_enable_x64", True)

DEFAULTS = {"rls": {"regularization": 0.01}, "nlms": {"regularization": 0.01}, "apa": {"regularization": 0.1}}


def weigh(kind: str, d: Any, y: Any, f: Any, q: Any, forgetting: Any) -> tuple[Any, Any]:
    """The weight a of a sample, and a times its error."""
    if kind == "rls":
        return 1.0, d - y
    if kind == "nl_rls":
        return (1 - f * f) ** 2, (1 - f * f) * (d - f)
    c = jnp.clip(d, -0.999, 0.999)
    z = jnp.arctanh(c)
    if kind == "inverse_rls":
        return 1.0, z - y
    if kind == "rs_rls":
        a = jnp.where(jnp.abs(z - y) > 1e-8, (c - f) / (z - y), 1 - f * f) ** 2
        return a, a * (z - y)
    better = q * (d - c) ** 2 + forgetting * (z - y) ** 2 < q * (d - f) ** 2
    m, t = jnp.where(better, z, y), jnp.where(better, c, f)
    for _ in range(4):
        g = 1 - t * t
        m = y + q * g * (d - t + g * (m - y)) / (forgetting + q * g * g)
        t = jnp.tanh(m)
    g = 1 - t * t
    return g * g, g * (d - t + g * (m - y))


def one_run(kind: str, order: int, options: dict[str, Any], x: Any, d: Any, h: Any) -> tuple[Any, Any]:
    """The predictions and, if the true weights are given, the squared weight errors."""
    taps, ridge = x.shape[1], options.get("regularization", 0.0)

    def step(state: Any, sample: Any) -> Any:
        (w, memory), (row, target, truth) = state, sample
        y = jnp.sum(w * row)
        f = y if kind == "rls" else jnp.tanh(y)
        if "rls" in kind:
            px = jnp.sum(memory * row, axis=1)
            q = jnp.sum(row * px)
            a, weighted_error = weigh(kind, target, y, f, q, options["forgetting"])
            inverse = 1 / (options["forgetting"] + a * q)
            move = px * (weighted_error * inverse)
            memory = (memory - (a * inverse) * jnp.outer(px, px)) / options["forgetting"]
        elif kind == "apa":
            memory = jnp.concatenate([jnp.append(row, target)[None], memory[:-1]])
            rows, outputs = memory[:, :-1], jnp.tanh(memory[:, :-1] @ w)
            errors = (memory[:, -1] - outputs) * (1 - outputs**2)
            move = options["step"] * solve(rows @ rows.T + ridge * jnp.eye(order), errors) @ rows
        else:
            move = options["step"] * (target - f) * (1 - f * f) * row
            move = move / (ridge + jnp.sum(row * row)) if kind == "nlms" else move
        return (w + move, memory), (f, None if truth is None else jnp.sum((w - truth) ** 2))

    memory = jnp.eye(taps) / ridge if "rls" in kind else jnp.zeros((order, taps + 1))
    return jax.lax.scan(step, (jnp.zeros(taps), memory), (x, d, h))[1]


def solve(matrix: Any, vector: Any) -> Any:
    """Unrolled elimination: for matrices this small it is much faster than a batched LAPACK call."""
    both = jnp.column_stack([matrix, vector])
    for i in range(len(vector)):
        pivot = both[i] / both[i, i]
        both = (both - jnp.outer(both[:, i], pivot)).at[i].set(pivot)
    return both[:, -1]


@functools.cache
def many_runs(kind: str, order: int = 1) -> Any:
    """Arrays have time first and runs second, so that `scan` reads them in order."""
    return jax.jit(jax.vmap(functools.partial(one_run, kind, order), in_axes=(None, 1, 1, 1), out_axes=1))


def make_data(config: dict[str, Any], runs: int, rng: np.random.Generator) -> tuple[Any, ...]:
    samples, plant, pole = config["samples"], config["plant"], config["input"]["pole"]
    u = rng.standard_normal((samples, runs))
    for k in range(1, samples):
        u[k] = pole * u[k - 1] + np.sqrt(1 - pole**2) * u[k]
    x = sliding_window_view(np.pad(u, [(plant["taps"] - 1, 0), (0, 0)]), plant["taps"], axis=0)[..., ::-1]
    h = rng.normal(0, plant["drift"]["std"], x.shape)
    h[0] *= plant["gain"] / np.linalg.norm(h[0], axis=1, keepdims=True)
    h = h.cumsum(axis=0)
    clean = np.tanh(np.einsum("krt,krt->kr", x, h))
    level = np.sqrt(np.mean(clean**2, axis=0) / 10 ** (config["noise"]["snr_db"] / 10))
    return jnp.asarray(x), clean + level * rng.standard_normal(clean.shape), jnp.asarray(h), clean


def experiment(config: dict[str, Any], out: Path) -> dict[str, float]:
    rng = np.random.default_rng(config["seed"])
    tuning, reported = make_data(config, 32, rng), make_data(config, config["runs"], rng)
    steady, curves, levels = slice(-config["samples"] // 4, None), {}, {}
    for label, entry in config["identifiers"].items():
        kind, defaults = entry["kind"], DEFAULTS.get("rls" if "rls" in entry["kind"] else entry["kind"], {})

        def score(options: dict[str, Any], x: Any, d: Any, h: Any, kind: str = kind) -> tuple[Any, Any]:
            numbers = {name: float(value) for name, value in options.items()}
            return many_runs(kind, options.get("order", 1))(numbers, x, d, h)

        grid = [
            defaults | dict(zip(entry["tune"], each, strict=True))
            for each in itertools.product(*entry["tune"].values())
        ]
        errors = [np.mean((np.asarray(score(each, *tuning[:2], None)[0]) - tuning[3])[steady] ** 2) for each in grid]
        predictions, msd = map(np.asarray, score(grid[int(np.nanargmin(errors))], *reported[:3]))
        for name, values in {
            "mse": (predictions - reported[1]) ** 2,
            "emse": (predictions - reported[3]) ** 2,
            "msd": msd,
        }.items():
            curves[f"{label} {name}"] = np.stack([values.mean(axis=1), values.std(axis=1)])
        levels[label] = float(curves[f"{label} emse"][0, steady].mean())
    np.savez(out / "curves.npz", **curves)
    return levels


if __name__ == "__main__":
    config_file, folder = map(Path, sys.argv[1:])
    # Warm, as sysid is: compiled code is kept between calls.
    jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    print(json.dumps(experiment(yaml.safe_load(config_file.read_bytes()), folder)))
