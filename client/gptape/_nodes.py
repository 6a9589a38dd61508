"""Walks one packed tree from the leaves up, and writes it as text."""

import collections
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from gptape._errors import Error
from gptape.v1 import gptape_pb2 as pb

_Value = TypeVar("_Value")

FIRST_FORMULA = 128

_NAMES = {opcode: name.removeprefix("OP_").lower() for name, opcode in pb.Op.items()}
_BINARY = "add sub mul div pow aq min max mod lt le gt ge eq ne and or cond".split()
# A framework's form of an operator ends with the usual name.
ARITIES = {
    name: 3 if name in ("if", "muladd") else 2 if name.rpartition("_")[2] in _BINARY else 1
    for opcode, name in _NAMES.items()
    if opcode > pb.OP_WEIGHTED_VARIABLE
}


class Tree(NamedTuple):
    """One tree's share of a Population."""

    opcodes: list[int]
    columns: list[int]
    constants: list[float]
    order: str
    formulas: Sequence[tuple[int, "Tree"]]

    def fold(
        self, column: Callable[[int], _Value], constant: Callable[[float], _Value], apply: Callable[..., _Value]
    ) -> _Value:
        """`apply` takes an operator's name and its operands."""
        read: Any = iter if self.order == "postfix" else reversed
        columns, constants = read(self.columns), read(self.constants)
        waiting: collections.deque[_Value] = collections.deque()
        take = waiting.popleft if self.order == "breadth_first" else waiting.pop

        def operands(count: int) -> list[_Value]:
            return [take() for _ in range(count)][:: 1 if self.order == "prefix" else -1]

        try:
            for opcode in read(self.opcodes):
                if opcode == pb.OP_CONSTANT:
                    value = constant(next(constants))
                elif opcode == pb.OP_VARIABLE:
                    value = column(next(columns))
                elif opcode == pb.OP_WEIGHTED_VARIABLE:
                    value = apply("mul", constant(next(constants)), column(next(columns)))
                elif opcode >= FIRST_FORMULA:
                    arity, body = self.formulas[opcode - FIRST_FORMULA]
                    value = body.fold(operands(arity).__getitem__, constant, apply)
                else:
                    value = apply(_NAMES[opcode], *operands(ARITIES[_NAMES[opcode]]))
                waiting.append(value)
        except LookupError:
            waiting.clear()
        if len(waiting) != 1:
            raise Error("the tree is malformed; evaluate tells how")
        return waiting[0]


# How tightly a piece of text holds together.
_SUM, _PRODUCT, _SIGN, _POWER, _WHOLE = range(5)
# Each symbol, how tightly it binds, and what its left and right operands need to go without brackets.
_INFIX = {
    "add": (" + ", _SUM, _SUM, _PRODUCT),
    "sub": (" - ", _SUM, _SUM, _PRODUCT),
    "mul": ("*", _PRODUCT, _PRODUCT, _SIGN),
    "div": ("/", _PRODUCT, _PRODUCT, _SIGN),
    "pow": ("^", _POWER, _WHOLE, _WHOLE),
}
_IDENTIFIER = re.compile(r"(?![0-9])[\w\x80-\U0010ffff]+")
_AS_QUOTIENTS = {"inf": "(1/0)", "-inf": "(-1/0)", "nan": "(0/0)"}


class _Text(NamedTuple):
    binding: int
    parts: Sequence["str | _Text"]  # Joined only at the end, or a deep tree would take quadratic time.


def as_text(tree: Tree, labels: Sequence[str] | None) -> str:
    """In the standard dialect, with each operation and each constant as it is."""

    def column(number: int) -> _Text:
        label = f"x{number}" if labels is None else labels[number]
        return _Text(_WHOLE, [label if _IDENTIFIER.fullmatch(label) else f"`{label.replace('`', '``')}`"])

    def constant(value: float) -> _Text:
        text = repr(value).removesuffix(".0")
        if text in _AS_QUOTIENTS and text.lstrip("-") in (labels or ()):
            text = _AS_QUOTIENTS[text]
        return _Text(_SIGN if text.startswith("-") else _WHOLE, [text])

    words = []
    try:
        agenda: list[str | _Text] = [tree.fold(column, constant, _written)]
    except Error:
        return ""
    while agenda:
        item = agenda.pop()
        if isinstance(item, str):
            words.append(item)
        else:
            agenda += reversed(item.parts)
    return "".join(words)


def _written(name: str, *operands: _Text) -> _Text:
    if name in _INFIX:
        symbol, binding, left, right = _INFIX[name]
        return _Text(binding, [_holding(left, operands[0]), symbol, _holding(right, operands[1])])
    if name == "neg":
        return _Text(_SIGN, ["-", _holding(_POWER, operands[0])])
    listed: list[str | _Text] = [part for operand in operands for part in (", ", operand)]
    return _Text(_WHOLE, [name, "(", *listed[1:], ")"])


def _holding(binding: int, text: _Text) -> _Text:
    return text if text.binding >= binding else _Text(_WHOLE, ["(", text, ")"])
