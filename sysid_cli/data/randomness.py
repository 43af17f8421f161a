"""Random streams, with NumPy's own numbers at a fraction of its cost.

For a short filter, NumPy takes longer to seed a run and draw its normal numbers than the filter takes to learn them.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import uint64
from numba.np.random import _constants as ziggurat
from numpy.random.bit_generator import ISpawnableSeedSequence

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.record import Array

WORD = 2**32 - 1
FEW = 512  # for fewer numbers, fetching the generator's state costs more than it saves

# Marsaglia and Tsang's ziggurat: each layer's width, the share of it that lies under the curve, and its height.
WIDTHS, INSIDE, HEIGHTS = ziggurat.wi_double, ziggurat.ki_double, ziggurat.fi_double
SIGNED_WIDTHS = np.concatenate([WIDTHS, -WIDTHS])  # a branch on the sign would be guessed wrong half the time
TAIL, OVER_TAIL = ziggurat.ziggurat_nor_r, ziggurat.ziggurat_nor_inv_r


def stream(seed: int, key: tuple[int, ...]) -> np.random.Generator:
    """`Generator(SFC64(SeedSequence(seed, spawn_key=key)))`, for a key of 32-bit numbers."""
    return np.random.Generator(np.random.SFC64(_Seed(seed, key)))  # type: ignore[arg-type]


def standard_normal(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    """`rng.standard_normal(shape)`."""
    values = np.empty(shape)
    if values.size < FEW or type(rng.bit_generator) is not np.random.SFC64:
        return rng.standard_normal(out=values)
    state: Any = rng.bit_generator.state
    _draw_normal(state["state"]["state"], values.reshape(-1))
    rng.bit_generator.state = state
    return values


class _Seed(ISpawnableSeedSequence):
    def __init__(self, seed: int, key: tuple[int, ...]) -> None:
        self.seed, self.key = seed, key
        self.parent: np.random.SeedSequence | None = None

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        words = np.empty(n_words, dtype)
        _hash(np.array(_words_of(self.seed) + self.key, np.int64), words.view(np.uint32))
        return words

    def spawn(self, n_children: int) -> Any:
        self.parent = self.parent or np.random.SeedSequence(self.seed, spawn_key=self.key)
        return self.parent.spawn(n_children)


@functools.lru_cache(16)
def _words_of(seed: int) -> tuple[int, ...]:
    return tuple((seed >> shift) & WORD for shift in range(0, max(seed.bit_length(), 128), 32))


@kernel
def _hash(entropy: Any, words: Any) -> None:
    """O'Neill's `seed_seq_fe` with a pool of four words, which is what `SeedSequence` computes."""
    pool, factor = entropy[:4], 0x43B0D7E5
    for i in range(4):
        pool[i], factor = _scramble(pool[i], factor, 0x931E8875)
    for source in range(len(entropy)):
        for i in range(4):
            if i != source:
                value, factor = _scramble(entropy[source], factor, 0x931E8875)
                mixed = (0xCA01F9DD * pool[i] - 0x4973F715 * value) & WORD
                pool[i] = mixed ^ (mixed >> 16)
    factor = 0x8B51F9DD
    for i in range(len(words)):
        words[i], factor = _scramble(pool[i % 4], factor, 0x58F38DED)


@inlined
def _scramble(value: int, factor: int, growth: int) -> tuple[int, int]:
    grown = (factor * growth) & WORD
    value = ((value ^ factor) * grown) & WORD
    return value ^ (value >> 16), grown


@kernel
def _draw_normal(stored: Any, values: Array) -> None:
    state = stored[0], stored[1], stored[2], stored[3]
    for k in range(len(values)):
        while True:
            bits, state = _next(state)
            layer, across = bits & uint64(255), np.int64((bits >> uint64(9)) & uint64(2**52 - 1))
            x = across * SIGNED_WIDTHS[bits & uint64(511)]
            if across < np.int64(INSIDE[layer]):
                break
            if not layer:
                x, state = _from_tail(state)
                x = -x if across & 256 else x
                break
            up, state = _uniform(state)
            if (HEIGHTS[layer - uint64(1)] - HEIGHTS[layer]) * up + HEIGHTS[layer] < math.exp(-0.5 * x * x):
                break
        values[k] = x
    stored[0], stored[1], stored[2], stored[3] = state


@inlined
def _next(state: Any) -> Any:
    """Doty-Humphrey's SFC64."""
    a, b, c, count = state
    bits, rotated = a + b + count, (c << uint64(24)) | (c >> uint64(40))
    return bits, (b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + bits, count + uint64(1))


@inlined
def _uniform(state: Any) -> Any:
    bits, state = _next(state)
    return np.int64(bits >> uint64(11)) * 2.0**-53, state


@inlined
def _from_tail(state: Any) -> Any:
    while True:
        first, state = _uniform(state)
        second, state = _uniform(state)
        beyond = -OVER_TAIL * math.log1p(-first)
        if -2.0 * math.log1p(-second) > beyond * beyond:
            return TAIL + beyond, state
