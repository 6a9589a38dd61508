"""Fits one tree's constants with SciPy's Levenberg-Marquardt, on a Jacobian that NumPy computes exactly."""

import functools

import numpy as np
from scipy.optimize import least_squares

from numpy_trees import FUNCTIONS

# An operator's derivative by each operand, from the operands and the result.
PARTIALS = {
    "add": lambda a, b, r: (1, 1),
    "sub": lambda a, b, r: (1, -1),
    "mul": lambda a, b, r: (b, a),
    "div": lambda a, b, r: (1 / b, -r / b),
    "sin": lambda a, r: (np.cos(a),),
    "cos": lambda a, r: (-np.sin(a),),
    "exp": lambda a, r: (r,),
    "log": lambda a, r: (1 / a,),
    "logabs": lambda a, r: (1 / a,),
}


def scipy_loss(population, index, X, y, evaluations=100):
    """The MSE that a tree in postfix order ends with."""
    tree = population._tree(index)

    def apply(name, *operands):
        values = [value for value, _ in operands]
        result = FUNCTIONS[name](*values)
        partials = PARTIALS[name](*values, result)
        return result, [by * partial for (_, bys), partial in zip(operands, partials, strict=True) for by in bys]

    @functools.lru_cache(1)
    def linearize(constants):
        def constant(value):
            return np.float64(value), [np.ones(len(y))]

        values, columns = tree._replace(constants=constants).fold(lambda column: (X[:, column], []), constant, apply)
        return values - y, np.nan_to_num(np.transpose(columns), posinf=0, neginf=0)

    with np.errstate(all="ignore"):
        constants = tree.constants
        if constants:
            residuals, jacobian = (lambda at, part=part: linearize(tuple(at))[part] for part in (0, 1))
            constants = least_squares(residuals, constants, jacobian, method="lm", max_nfev=evaluations).x
        return np.mean(linearize(tuple(constants))[0] ** 2)
