"""The correlations among candidate terms, computed only as selection asks for them.

Selection sees every term and the output of unit length, and centred if the model has a constant. The values are
never copied to make them so, and a large pool is never held whole: it is made again, block by block, for each pass.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from sysid_cli.core.basis import Terms
from sysid_cli.core.compilation import kernel
from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array, Indices

HELD_BYTES = 200_000_000  # the largest pool that is kept in memory
BLOCK_BYTES = 8_000_000
# Terms whose correlations one pass computes. A held pool is read about as fast as it is multiplied by a few.
# Any other must be made again, so a pass does more: all of them, up to WHOLE.
HELD_BATCH, BATCH, WHOLE = 4, 16, 1200
STRIDE = 4096  # rows of a batch that stay in the cache
ALIAS = 1 - 1e-13  # two terms that correlate so well are one

# Some rows of the data, and `Terms.values` for them.
Block = tuple[slice, Array]


class Moments(NamedTuple):
    """Of some terms and, in the last place, of the output."""

    rows: int
    means: Array
    norms: Array  # after centring
    gram: Array  # their correlations
    centred: bool


class Pool:
    def __init__(
        self, blocks: Callable[[], Iterable[Block]], y: Array, held: bool, faint: float, centred: bool
    ) -> None:
        self.blocks, self.rows, self.held, self.centred = blocks, len(y), held, centred
        self.gram: dict[int, Array] = {}  # rows of the correlation matrix, with the output in the last place
        y_mean = y.mean() * centred
        target, sums = y - y_mean, None
        for rows, values in blocks():
            if sums is None:
                sums = np.zeros((4, len(values) + 1))
                sums[0, :-1] = values[:, 0] * centred
            _accumulate(values, target[rows], sums)
        assert sums is not None
        sums[:, -1] = y_mean, target.sum(), target @ target, target @ target
        sums[1] *= centred
        if not np.isfinite(sums).all():
            raise InputError("the terms overflow. Give the signals in larger units, or lower the degree.")
        origin, total, squares, products = sums
        self.size, self.means = len(origin) - 1, origin + total / len(y)
        norms = np.sqrt(np.maximum(squares - total * total / len(y), 0.0))
        self.usable = norms > 1e-13 * np.sqrt(len(y)) * np.abs(self.means)  # not constant, but for rounding
        if faint:
            self.usable[:-1] &= norms[:-1] > faint * norms[:-1].max()
        self.norms = np.where(self.usable, norms, 1.0)
        self.missing = np.ones(self.size, bool)
        self.scales = self.usable / self.norms
        self.with_output = (products - total * total[-1] / len(y)) * self.scales * self.scales[-1]

    @classmethod
    def of(cls, terms: Terms, x: Array, y: Array, centred: bool = True) -> Self:
        if 8 * len(terms) * len(y) > HELD_BYTES:
            return cls(lambda: blocks_of(terms, x), y, False, terms.faint, centred)
        return cls.of_values(terms.values(x), y, terms.faint, centred)

    @classmethod
    def of_values(cls, values: Array, y: Array, faint: float = 0.0, centred: bool = True) -> Self:
        """`values` has a row for each term."""
        return cls(lambda: [(slice(0, len(y)), values)], y, True, faint, centred)

    def row(self, term: int, promise: Array) -> Array:
        """The term's correlations. A pass over the pool is dear, so it also serves the terms of most `promise`."""
        if term not in self.gram:
            batch = HELD_BATCH if self.held else BATCH if self.size > WHOLE else self.size
            promise = np.where(self.missing, promise[:-1], -np.inf)
            promise[term] = np.inf
            self.fetch(np.argpartition(promise, -batch)[-batch:] if batch < self.size else np.arange(self.size))
        return self.gram[term]

    def fetch(self, terms: Indices) -> None:
        """Computes the correlations of all the terms in order, or of a multiple of four of them."""
        products = np.zeros((len(terms), self.size + 1))
        for rows, values in self.blocks():
            count = rows.stop - rows.start
            if len(terms) == self.size:
                centred = values[:, :count] - self.means[:-1, None]
                products[:, :-1] += centred @ centred.T
            else:
                _add_products(values, count, terms, self.means, np.empty((len(terms), min(count, STRIDE))), products)
        products *= self.scales[terms, None] * self.scales
        products[:, -1] = self.with_output[terms]
        self.gram.update((term, row) for term, row in zip(terms.tolist(), products, strict=True) if self.missing[term])
        self.missing[terms] = False

    def moments(self, terms: Indices) -> Moments:
        """Of terms whose rows have been asked for."""
        which = np.append(terms, self.size)
        gram = np.array([*(self.gram[term][which] for term in terms.tolist()), self.with_output[which]])
        return Moments(self.rows, self.means[which], self.norms[which], gram, self.centred)


def blocks_of(terms: Terms, x: Array) -> Iterator[Block]:
    step = _block_rows(len(terms))
    for start in range(0, len(x), step):
        rows = slice(start, min(start + step, len(x)))
        yield rows, terms.values(x[rows])


def pool_memory(terms: int, rows: int, fetched: int) -> int:
    """About how many bytes a pool needs, with so many rows of correlations."""
    values = 8 * terms * rows
    return 2 * (values if values <= HELD_BYTES else 8 * terms * _block_rows(terms)) + 8 * terms * min(fetched, terms)


def _block_rows(terms: int) -> int:
    return max(BLOCK_BYTES // (8 * max(terms, 16)), 128)


@kernel
def _accumulate(values: Array, y: Array, sums: Array) -> None:
    """Adds to each term's sum, sum of squares and product with `y`, all about the origin in the first row."""
    for j in range(len(values)):
        total = squares = products = 0.0
        origin, row = sums[0, j], values[j]
        for k in range(len(y)):
            value = row[k] - origin
            total += value
            squares += value * value
            products += value * y[k]
        sums[1, j] += total
        sums[2, j] += squares
        sums[3, j] += products


@kernel
def _add_products(values: Array, count: int, terms: Indices, means: Array, centred: Array, products: Array) -> None:
    """Adds the centred products of `terms` with all terms. BLAS would spend longer rearranging the pool."""
    last = len(values) - 1
    for start in range(0, count, centred.shape[1]):
        stop = min(start + centred.shape[1], count)
        for i in range(len(terms)):
            source, target, mean, total = values[terms[i], start:stop], centred[i], means[terms[i]], 0.0
            for k in range(len(source)):
                target[k] = source[k] - mean
                total += target[k]
            # Centring one side is enough, once what is left of its sum is taken out too.
            for j in range(len(values)):
                products[i, j] -= total * means[j]
        # Two terms against four at a time fill the registers. An odd last term spills into the output's column.
        for j in range(0, len(values), 2):
            first, second = values[j, start:stop], values[min(j + 1, last), start:stop]
            for i in range(0, len(terms), 4):
                a, b, c, d = centred[i], centred[i + 1], centred[i + 2], centred[i + 3]
                a1 = b1 = c1 = d1 = a2 = b2 = c2 = d2 = 0.0
                for k in range(len(first)):
                    one, two = first[k], second[k]
                    a1, b1, c1, d1 = a1 + a[k] * one, b1 + b[k] * one, c1 + c[k] * one, d1 + d[k] * one
                    a2, b2, c2, d2 = a2 + a[k] * two, b2 + b[k] * two, c2 + c[k] * two, d2 + d[k] * two
                for place, sums in enumerate(((a1, a2), (b1, b2), (c1, c2), (d1, d2))):
                    products[i + place, j] += sums[0]
                    products[i + place, j + 1] += sums[1]
