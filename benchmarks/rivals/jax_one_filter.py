"""One filter on many runs of a fixed plant, as a careful user of JAX would script it.

Data come from NumPy, a chunk of runs at a time. The filter keeps a shift register, so no lag matrix is built, and
the errors are summed inside `jit`. It saves what sysid does: mean curves with their spread, and each run's metrics.
"""

import functools
import json
import sys
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import yaml

jax.config.update("jax_enable_x64", True)

CHUNK = 256  # runs whose data are made at once


def make_data(config: dict[str, Any], runs: int, rng: np.random.Generator) -> tuple[Any, ...]:
    """Signals have time first and runs second, so that `scan` reads them in order."""
    samples, plant, pole = config["samples"], config["plant"], config["input"]["pole"]
    u = rng.standard_normal((samples, runs))
    u[1:] *= np.sqrt(1 - pole**2)
    for k in range(1, samples):
        u[k] += pole * u[k - 1]
    h = rng.standard_normal((plant["taps"], runs))
    h *= plant["gain"] / np.linalg.norm(h, axis=0)
    if len(h) <= 32:
        past = np.lib.stride_tricks.sliding_window_view(np.pad(u, [(len(h) - 1, 0), (0, 0)]), len(h), axis=0)
        clean = np.einsum("krt,tr->kr", past, h[::-1])
    else:
        size = 1 << (samples + len(h)).bit_length()
        clean = np.fft.irfft(np.fft.rfft(u, size, axis=0) * np.fft.rfft(h, size, axis=0), axis=0)[:samples]
    if plant["kind"] == "sigmoid_fir":
        np.tanh(clean, out=clean)
    d = rng.standard_normal(clean.shape)
    d *= np.sqrt(np.einsum("kr,kr->r", clean, clean) / samples / 10 ** (config["noise"]["snr_db"] / 10))
    d += clean
    return u, d, clean, h.T


def one_run(options: dict[str, Any], u: Any, d: Any, h: Any) -> tuple[Any, Any]:
    """The predictions and the squared weight errors."""

    def step(state: Any, sample: Any) -> Any:
        (w, x, p), (newest, target) = state, sample
        x = jnp.concatenate([newest[None], x[:-1]])
        y, deviation = jnp.sum(w * x), jnp.sum((w - h) ** 2)
        if options["kind"] == "nlms":
            move = options["step"] * (target - y) / (options["regularization"] + jnp.sum(x * x))
            return (w + move * x, x, p), (y, deviation)
        f, c, px = jnp.tanh(y), jnp.clip(target, -0.999, 0.999), jnp.sum(p * x, axis=1)
        error = jnp.arctanh(c) - y
        a = jnp.where(jnp.abs(error) > 1e-8, (c - f) / error, 1 - f * f) ** 2
        gain = a / (options["forgetting"] + a * jnp.sum(x * px))
        p = (p - gain * jnp.outer(px, px)) / options["forgetting"]
        return (w + px * (gain * error), x, p), (f, deviation)

    p = None if options["kind"] == "nlms" else jnp.eye(len(h)) / options["regularization"]
    return jax.lax.scan(step, (jnp.zeros(len(h)), jnp.zeros(len(h)), p), (u, d))[1]


def score(options: dict[str, Any], u: Any, d: Any, clean: Any, h: Any) -> tuple[Any, Any]:
    """The sums of each curve and of its square over the runs, and each run's means over three windows."""
    predictions, msd = jax.vmap(functools.partial(one_run, options), in_axes=(1, 1, 0), out_axes=1)(u, d, h)
    curves = [(predictions - d) ** 2, (predictions - clean) ** 2, msd]
    windows = [slice(-len(u) // 4, None), slice(len(u) // 10), slice(None)]
    sums = [[each.sum(axis=1), (each * each).sum(axis=1)] for each in curves]
    return jnp.array(sums), jnp.array([[each[rows].mean(axis=0) for each in curves] for rows in windows])


def best_batch(config: dict[str, Any]) -> int:
    """How many runs to filter at once. It depends on the taps, the processor and the release of JAX."""
    [options], (*signals, h) = config["identifiers"].values(), make_data(config, CHUNK, np.random.default_rng(0))
    compiled = jax.jit(functools.partial(score, options))

    def seconds_per_run(batch: int) -> float:
        times = []
        for _ in range(4):  # the first call compiles
            started = time.process_time()
            jax.block_until_ready(compiled(*(each[:, :batch] for each in signals), h[:batch]))
            times.append(time.process_time() - started)
        return min(times) / batch

    return min((2**power for power in range(CHUNK.bit_length())), key=seconds_per_run)


def experiment(config: dict[str, Any], batch: int, out: Path) -> float:
    """`batch` runs are filtered at once. Returns the steady EMSE."""
    [options], rng = config["identifiers"].values(), np.random.Generator(np.random.SFC64(config["seed"]))
    compiled, sums, metrics = jax.jit(functools.partial(score, options)), 0.0, []
    for start in range(0, config["runs"], CHUNK):
        *signals, h = make_data(config, min(CHUNK, config["runs"] - start), rng)
        for first in range(0, len(h), batch):
            runs = slice(first, first + batch)
            curves, means = map(np.asarray, compiled(*(each[:, runs] for each in signals), h[runs]))
            sums += curves
            metrics.append(means)
    trials = np.concatenate(metrics, axis=-1)
    np.savez(out / "results.npz", curves=sums / config["runs"], trials=trials)
    return float(trials[0, 1].mean())


if __name__ == "__main__":
    config_file, folder = map(Path, sys.argv[1:3])
    # Warm, as sysid is: compiled code is kept between calls.
    jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    print(json.dumps(experiment(yaml.safe_load(config_file.read_bytes()), int(sys.argv[3]), folder)))
