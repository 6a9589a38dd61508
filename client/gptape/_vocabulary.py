"""Packs a framework's trees with one dictionary look-up for each node."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gptape._errors import Error
from gptape._meanings import Meaning
from gptape._nodes import FIRST_FORMULA
from gptape._population import Column, Op, Population, from_tokens

LITERAL = 0
"""The code of a constant whose value is in the tree."""


class Vocabulary:
    """Gives each kind of node a code, and turns codes in prefix order into a Population."""

    def __init__(self) -> None:
        self._ops: list[int] = [Op.CONSTANT]
        self._values = [0.0]  # A column or a constant.
        self._formulas: list[tuple[int, Population]] = []

    def add_column(self, column: int) -> int:
        return self._add(Op.VARIABLE, column)

    def add_constant(self, value: float) -> int:
        return self._add(Op.CONSTANT, value)

    def add_operator(self, op: Op) -> int:
        return self._add(op)

    def add_function(self, meaning: Meaning, arity: int) -> int:
        if isinstance(meaning[0], Op) and meaning[1:] == list(map(Column, range(arity))):
            return self._add(meaning[0])
        if FIRST_FORMULA + len(self._formulas) > 255:
            raise Error(f"at most {len(self._formulas)} functions can be formulas")
        self._formulas.append((arity, from_tokens([meaning])))
        return self._add(FIRST_FORMULA + len(self._formulas) - 1)

    def pack(self, codes: list[int]) -> NDArray[np.uint32]:
        """bytearray reads a list several times faster than NumPy does."""
        return np.array(bytearray(codes) if len(self._ops) <= 256 else codes, np.uint32)

    def population(self, codes: NDArray[np.uint32], literals: Sequence[float], lengths: Sequence[int]) -> Population:
        """`literals` has a value for each LITERAL code."""
        codes = codes.copy()
        codes[codes == LITERAL] = np.arange(len(self._ops), len(self._ops) + len(literals))
        opcodes = np.array([*self._ops, Op.CONSTANT], np.uint8).take(codes, mode="clip")
        values = np.concatenate([self._values, np.array(literals, float)])
        columns = values[codes[opcodes == Op.VARIABLE]].astype(np.uint16)
        return Population(opcodes, columns, values[codes[opcodes == Op.CONSTANT]], lengths, formulas=self._formulas)

    def _add(self, op: int, value: float = 0) -> int:
        self._ops.append(op)
        self._values.append(value)
        return len(self._ops) - 1


def locate_constants(population: Population) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Gives each constant's tree, and its place among that tree's nodes."""
    places = np.flatnonzero(population.opcodes == Op.CONSTANT)
    starts = population._starts[0]
    trees = np.searchsorted(starts, places, "right") - 1
    return trees, places - starts[trees]
