"""What ODFs are checked against: DIPY's harmonics, monomials and cvxpy, and none of our code."""

import itertools
from functools import cache

import cvxpy
import numpy as np
from dipy.reconst.shm import real_sh_tournier
from scipy.special import eval_legendre


def spiral(count):
    z, turn = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (1 + 5**0.5)
    return np.column_stack([np.cos(turn), np.sin(turn), z / np.sqrt(1 - z * z)]) * np.sqrt(
        1 - z[:, None] ** 2
    )


def basis(directions, degree):
    """MRtrix's basis, and the degree of each column."""
    x, y, z = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
    values, _, degrees = real_sh_tournier(degree, np.arccos(z), np.arctan2(y, x), legacy=False)
    return values, degrees


def degree_of(coefficients):
    return round((np.sqrt(8 * coefficients.shape[-1] + 1) - 3) / 2)


def _powers(degree):
    return [p for p in itertools.product(range(degree + 1), repeat=3) if sum(p) == degree]


def _monomials(points, degree):
    tables = np.cumprod(np.stack([np.ones_like(points)] + [points] * degree, -1), -1)
    i, j, k = np.array(_powers(degree)).T
    return tables[..., 0, i] * tables[..., 1, j] * tables[..., 2, k]


@cache
def _to_monomials(degree):
    points = spiral(500)
    return np.linalg.lstsq(_monomials(points, degree), basis(points, degree)[0])[0]


def dense_minimum(coefficients, starts=6):
    """The least value in 12,000 directions, refined by a pattern search in each sector."""
    degree, grid = degree_of(coefficients), spiral(12_000)
    sector = np.abs(grid @ spiral(4 * starts).T).argmax(axis=1)
    members = [np.flatnonzero(sector == number) for number in range(4 * starts)]
    on_grid, least = basis(grid, degree)[0], []
    moves = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    for block in np.array_split(np.asarray(coefficients, float), -(-len(coefficients) // 200)):
        values, terms = block @ on_grid.T, block @ _to_monomials(degree).T
        best = np.column_stack([own[values[:, own].argmin(axis=1)] for own in members])
        order = np.take_along_axis(values, best, 1).argsort(axis=1)[:, :starts]
        points = grid[np.take_along_axis(best, order, 1)]
        for step in 0.015 * 0.7 ** np.arange(16):
            tried = points[:, :, None] + step * moves
            tried /= np.linalg.norm(tried, axis=-1, keepdims=True)
            found = np.einsum("vsmk,vk->vsm", _monomials(tried, degree), terms)
            points = np.take_along_axis(tried, found.argmin(axis=2)[..., None, None], 2)[:, :, 0]
        least.append(found.min(axis=(1, 2)))
    return np.concatenate(least)


class SumOfSquares:
    """One voxel's program over a Gram matrix of monomials, compiled once and solved by Clarabel."""

    def __init__(self, directions, degree, regularisation, response=None):
        self.basis, degrees = basis(directions, degree)
        self.is_csa, self.penalty = response is None, regularisation**0.5 * degrees * (degrees + 1)
        if self.is_csa:
            self.gain = -eval_legendre(degrees, 0) * degrees * (degrees + 1) / (8 * np.pi)
        else:
            self.gain = np.sqrt((2 * degrees + 1) / (4 * np.pi)) / np.array(response)[degrees // 2]
        self.constant = np.eye(len(degrees))[0] * self.is_csa / np.sqrt(4 * np.pi)
        half = np.array(_powers(degree // 2))
        products = (half[:, None] + half).reshape(-1, 3)
        collect = (np.array(_powers(degree))[:, None] == products).all(axis=2) * 1.0
        gram = cvxpy.Variable((len(half),) * 2, PSD=True)
        self.harmonics, self.start = cvxpy.Variable(len(degrees)), cvxpy.Parameter(len(degrees))
        # The square form leaves the solver the least to do.
        self.root = np.linalg.qr(np.vstack([self.basis, np.diag(self.penalty)]))[1]
        odf = cvxpy.multiply(self.gain, self.harmonics) + self.constant
        self.problem = cvxpy.Problem(
            cvxpy.Minimize(cvxpy.sum_squares(self.root @ self.harmonics - self.start)),
            [_to_monomials(degree) @ odf == collect @ cvxpy.vec(gram, order="C")],
        )

    def target(self, attenuation):
        clipped = np.clip(attenuation.astype(float), 0.001, 0.999)
        return np.log(-np.log(clipped)) if self.is_csa else clipped

    def solve(self, attenuation):
        """The ODF before any scaling."""
        self.start.value = np.linalg.solve(self.root.T, self.target(attenuation) @ self.basis)
        self.problem.solve(cvxpy.CLARABEL)
        return self.gain * self.harmonics.value + self.constant

    def misfit(self, attenuation, odf):
        """The sum of squared residuals, and the objective, which adds the penalty."""
        harmonics = np.divide(odf, self.gain, np.zeros(len(odf)), where=self.gain != 0)
        residual = self.basis @ harmonics - self.target(attenuation)
        squares = ((residual - self.is_csa * residual.mean()) ** 2).sum()
        return np.array([squares, squares + ((self.penalty * harmonics) ** 2).sum()])
