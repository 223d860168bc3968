"""Solve with a Hessian, whatever the scales of its columns, and tell when it is singular."""

from functools import cache

import numpy as np

from symlogit.runtime.basics import Array

# With a unit diagonal, an eigenvalue below this cannot be told from rounding error.
FLAT = 1e-13


def unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """The matrix scaled to ±1 on its diagonal, and the scale. Zeros there are left alone."""
    diagonal = np.abs(matrix.diagonal())
    diagonal[diagonal < 1e-250] = 1.0
    scale = diagonal**-0.5
    return matrix * scale * scale[:, None], scale


def triangular_inverse(lower: Array) -> Array:
    """NumPy has no triangular solver, and its general one does several times the work."""
    if len(lower) <= 48:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    top = inverse[:half, :half] = triangular_inverse(lower[:half, :half])
    bottom = inverse[half:, half:] = triangular_inverse(lower[half:, half:])
    inverse[half:, :half] = -bottom @ (lower[half:, :half] @ top)
    return inverse


def over_triangle(rows: Array, lower: Array) -> Array:
    """rows · L⁻¹, without the inverse."""
    if len(lower) <= 48:
        return np.linalg.solve(lower.T, rows.T).T
    half = len(lower) // 2
    right = over_triangle(rows[:, half:], lower[half:, half:])
    left = over_triangle(rows[:, :half] - right @ lower[half:, :half], lower[:half, :half])
    return np.concatenate((left, right), axis=1)


@cache
def bordered(size: int) -> Array:
    """[[0, I], [I, ∞]]. With H in its corner, the Cholesky factor's lower left block is L⁻ᵀ."""
    return np.kron([[0.0, 1.0], [1.0, 1e300]], np.eye(size))


def inverse_root(hessian: Array) -> Array:
    """L⁻¹, where H = L Lᵀ. Small problems are bound by calls, so they get it in one."""
    size = len(hessian)
    if size > 48:
        scaled, scale = unit_diagonal(hessian)
        return np.asarray(triangular_inverse(np.linalg.cholesky(scaled)) * scale)
    matrix = bordered(size).copy()
    matrix[:size, :size] = hessian
    return np.linalg.cholesky(matrix)[size:, :size].T.copy()


class Curvature:
    """Holds R with RᵀR = H⁻¹. Where H is not positive definite, |H| stands in for it."""

    def __init__(self, hessian: Array, flat: float = FLAT, mend: bool = True) -> None:
        """Unless told to `mend` it, an irregular H is left without a root."""
        self.hessian = hessian
        self.falling = hessian[:0]  # directions of negative curvature
        try:
            self.root = inverse_root(hessian)
            # The sum of the variance inflation factors bounds the scaled condition number.
            self.regular = bool(np.vdot(self.root * hessian.diagonal(), self.root) * flat < 1)
        except np.linalg.LinAlgError:
            self.regular = False
        if mend and not self.regular:
            scaled, scale = unit_diagonal(hessian)
            values, vectors = np.linalg.eigh(np.nan_to_num(scaled, posinf=0.0, neginf=0.0))
            floor, directions = FLAT * max(1.0, values[-1] / 10), vectors.T * scale
            self.root = directions / np.sqrt(np.maximum(np.abs(values), floor))[:, None]
            self.falling = directions[values < -1e-8]
            self.weakest = np.abs(directions[values <= max(floor, values[0])]).max(axis=0)

    def definite(self) -> Array:
        """H, or |H| if it has negative curvature."""
        return np.linalg.inv(self.root.T @ self.root) if len(self.falling) else self.hessian

    def solve(self, gradient: Array) -> Array:
        return np.asarray(np.dot(np.dot(self.root, gradient), self.root))


def redundant_columns(gram: Array) -> list[int]:
    """The columns that are linear combinations of earlier ones, from their Gram matrix."""
    scaled = unit_diagonal(gram)[0]
    root, rank, redundant = np.zeros_like(gram), 0, []
    for column in range(len(gram)):
        basis = root[:rank, :column]
        along = basis @ scaled[column, :column]
        residual, recipe = scaled[column, column] - along @ along, along @ basis
        if residual <= FLAT * (1 + recipe @ recipe):
            redundant.append(column)
        else:
            root[rank, : column + 1] = np.append(-recipe, 1.0) / np.sqrt(residual)
            rank += 1
    return redundant
