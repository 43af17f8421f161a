"""Products with the leading n × n block of a matrix that has room to grow."""

from sysid_cli.core.compilation import helper
from sysid_cli.core.record import Array


@helper
def dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@helper
def times(matrix: Array, x: Array, n: int, out: Array) -> None:
    """out = matrix·x"""
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += matrix[i, j] * x[j]
        out[i] = total


@helper
def transposed_times(matrix: Array, x: Array, n: int, out: Array) -> None:
    """out = matrixᵀ·x"""
    for j in range(n):
        out[j] = 0.0
    for i in range(n):
        factor = x[i]
        for j in range(n):
            out[j] += factor * matrix[i, j]


@helper
def add_outer(matrix: Array, factor: float, a: Array, b: Array, n: int) -> None:
    """matrix += factor·abᵀ"""
    for i in range(n):
        scaled = factor * a[i]
        for j in range(n):
            matrix[i, j] += scaled * b[j]


@helper
def make_mirror(v: Array, n: int) -> float:
    """Changes v and returns c, so that I + c·vvᵀ reflects the given v onto the last axis (Householder)."""
    length = dot(v, v, n) ** 0.5
    v[n - 1] += length if v[n - 1] > 0.0 else -length
    return -2.0 / dot(v, v, n)
