"""A kernel over blocks of features, and the weights that make the training labels most probable.

k = Σ_b linear_b · x_b·x′_b  +  amplitude · Matérn(Σ_b sharpness_b · |x_b − x′_b|²)  +  offset
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from lonsdale.arrays import Floats, Singles

OFFSET = 1.0  # the prior variance of a constant
_SPREAD = 2.0  # of the prior on each weight's logarithm
_LEAST_NOISE = 1e-6  # of the labels' variance: single-precision features can explain no more


class Weights(NamedTuple):
    linear: Floats  # (n_blocks,)
    sharpness: Floats  # (n_blocks,)
    amplitude: float
    noise: float  # variance

    @classmethod
    def of(cls, values: Floats) -> "Weights":
        """From all of them in one row."""
        linear, sharpness = values[:-2].reshape(2, -1)
        return cls(linear, sharpness, float(values[-2]), float(values[-1]))


def _matern(squares: Floats) -> tuple[Floats, Floats]:
    """Of order 3/2, and its derivative by the squared distance. ``squares`` is overwritten."""
    distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    decay = np.exp(-distances)
    distances += 1
    distances *= decay
    decay *= -0.5
    return distances, decay


def covariance(weights: Weights, blocks: np.ndarray, left: Floats | Singles, right: Floats) -> Floats:
    """(n_left, n_right), without noise. ``blocks`` gives each column's block."""
    left, sharpness = left.astype(np.float64), weights.sharpness[blocks]
    squares = (-2 * left * sharpness) @ right.T
    squares += (left**2 @ sharpness)[:, None]
    squares += np.einsum("ij,ij,j->i", right, right, sharpness)
    result = _matern(squares)[0]
    result *= weights.amplitude
    result += (left * weights.linear[blocks]) @ right.T
    result += OFFSET
    return result


def prior_variance(weights: Weights, blocks: np.ndarray, rows: Floats | Singles) -> Floats:
    return np.asarray(np.square(rows, dtype=float) @ weights.linear[blocks] + weights.amplitude + OFFSET)


def inverse_of(matrix: Floats) -> tuple[Floats, float]:
    """Of a positive definite matrix, which is overwritten; and the logarithm of its determinant."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    logarithm = 2 * np.log(factor.diagonal()).sum()
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, float(logarithm)


def most_probable(grams: Floats, labels: Floats) -> Floats:
    """The row of `Weights`, from each block's inner products (n_blocks, n, n) and standardised labels."""
    n_blocks, size = grams.shape[:2]
    flat, norms = grams.reshape(n_blocks, -1), grams.diagonal(axis1=1, axis2=2)
    centre = np.log(np.r_[np.full(n_blocks, 0.3 / n_blocks), np.full(n_blocks, 0.15 / n_blocks), 0.5, 0.05])

    def cost(logarithms: Floats) -> tuple[float, Floats]:
        values = np.exp(logarithms)
        weights = Weights.of(values)
        linear, squares = (np.array([weights.linear, -2 * weights.sharpness]) @ flat).reshape(2, size, size)
        squares += weights.sharpness @ norms
        squares += (weights.sharpness @ norms)[:, None]
        curved, slopes = _matern(squares)
        linear += weights.amplitude * curved + OFFSET
        linear.flat[:: size + 1] += weights.noise
        inverse, log_determinant = inverse_of(linear)
        solved = inverse @ labels
        inverse -= np.outer(solved, solved)  # twice the cost's derivative by the covariance
        slopes *= inverse
        by_sharpness = 2 * weights.amplitude * (norms @ slopes.sum(axis=1) - flat @ slopes.ravel())
        gradient = np.r_[flat @ inverse.ravel(), by_sharpness, np.vdot(curved, inverse), inverse.trace()]
        excess = (logarithms - centre) / _SPREAD
        total = (labels @ solved + log_determinant + excess @ excess) / 2
        return float(total), gradient * values / 2 + excess / _SPREAD

    bounds = [(-16.0, 9.0)] * (len(centre) - 1) + [(np.log(_LEAST_NOISE), 1.0)]
    options = {"maxiter": 40, "ftol": 0.0, "gtol": 0.15}
    return np.asarray(
        np.exp(minimize(cost, centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
    )
