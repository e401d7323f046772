"""Iterative residual fitting: least squares on one degree at a time."""

from morphosphere.surface.spharm.normal_equations import NormalEquations, Solution

_STEPS_PER_DEGREE = 60
_DEGREE_TOLERANCE = 1e-9


def fit_residuals(equations: NormalEquations, goal: float, passes: int) -> Solution:
    """Fit each degree's 2l + 1 harmonics to what the other degrees leave over.

    One pass is the classical estimate, which equals least squares only where the harmonics are
    orthogonal on the points. Further passes are block Gauss-Seidel, and converge to it.
    """
    top = equations.grid.degree
    solution, done = equations.start(), 0
    while done < passes and equations.size(solution.remainder, top) > goal:
        for degree in range(top + 1):
            left = equations.size(solution.remainder * (equations.grid.degrees == degree), top)
            enough = max(_DEGREE_TOLERANCE * left, goal / (top + 2))
            solution = equations.solve(degree, solution, enough, _STEPS_PER_DEGREE, lowest=degree)
        done += 1
    converged = equations.size(solution.remainder, top) <= goal
    return Solution(solution.packed, solution.remainder, done, converged)
