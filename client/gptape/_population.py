"""Trees as flat arrays."""

import enum
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gptape._connection import enum_choices
from gptape._errors import Error, choose
from gptape._framing import Pieces, frame
from gptape._nodes import Tree, as_text
from gptape._table import as_labels
from gptape.v1 import gptape_pb2 as pb

if TYPE_CHECKING:  # The members come from the protocol, where a type checker cannot list them.

    class _AnyMember(enum.EnumMeta):
        def __getattr__(cls, name: str) -> "Op": ...

    class Op(enum.IntEnum, metaclass=_AnyMember): ...

else:
    Op = enum.IntEnum("Op", {name.removeprefix("OP_"): value for name, value in pb.Op.items()})
    Op.__doc__ = "Opcodes: CONSTANT, VARIABLE, WEIGHTED_VARIABLE, and each operator's name in capitals."

_ORDERS = enum_choices(pb.NodeOrder, "NODE_ORDER_")
_ARRAYS = ("opcodes", "columns", "constants", "lengths")
_TREES_PRINTED = 20


class Population:
    """Trees laid end to end in four arrays. The server takes these faster than text.

    Indexing or iterating gives trees as text in the standard dialect, which reads back to the same bits. A malformed
    tree is empty. A slice gives a Population.

    Args:
        opcodes: One `Op` a node.
        columns: One column number for each variable, in node order.
        constants: One number for each constant and each weighted variable's weight, in node order.
        lengths: The nodes in each tree.
        order: "prefix", "postfix" or "breadth_first". An operator's first operand comes before its second.
        labels: What the column numbers stand for. If given, each dataset's columns are found by label.
        formulas: Operators of your own, for trees in prefix order. The first has opcode 128. Each is its number of
            operands, and one tree whose columns stand for them.
    """

    def __init__(
        self,
        opcodes: ArrayLike,
        columns: ArrayLike,
        constants: ArrayLike,
        lengths: ArrayLike,
        order: str = "prefix",
        labels: Sequence[object] | None = None,
        formulas: Sequence[tuple[int, "Population"]] = (),
    ) -> None:
        choose("order", order, _ORDERS)
        self.opcodes: NDArray[np.uint8] = _flat(opcodes, "opcodes", "u1")
        self.columns: NDArray[np.uint16] = _flat(columns, "columns", "<u2")
        self.constants: NDArray[np.float64] = _flat(constants, "constants", "<f8")
        self.lengths: NDArray[np.uint32] = _flat(lengths, "lengths", "<u4")
        self.order = order
        self.labels = as_labels(labels)
        self.formulas = list(formulas)
        self._wire_formulas = [_formula(each) for each in self.formulas]

        expected = (int(self.lengths.sum()), *_count_leaves(self.opcodes))
        for name, count in zip(("opcodes", "columns", "constants"), expected, strict=True):
            if len(getattr(self, name)) != count:
                raise Error(f"these trees need {count} {name}, but have {len(getattr(self, name))}")
        if self.labels is not None and self.columns.size and self.columns.max() >= len(self.labels):
            raise Error(f"the trees use column {self.columns.max()}, but there are {len(self.labels)} labels")

    def __len__(self) -> int:
        return len(self.lengths)

    @overload
    def __getitem__(self, index: SupportsIndex) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> "Population": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "str | Population":
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return as_text(self._tree(chosen), self.labels)
        if chosen.step != 1:
            raise Error("a slice of a Population must have a step of 1")
        first, last = chosen.start, chosen.start + len(chosen)
        opcodes, columns, constants = self._arrays_of(first, last)
        return Population(opcodes, columns, constants, self.lengths[first:last], self.order, self.labels, self.formulas)

    def __iter__(self) -> Iterator[str]:
        return (self[index] for index in range(len(self)))

    def __str__(self) -> str:
        more = [f"... and {len(self) - _TREES_PRINTED} more"] * (len(self) > _TREES_PRINTED)
        return "\n".join([*itertools.islice(self, _TREES_PRINTED), *more])

    def __repr__(self) -> str:
        return f"<gptape.Population of {len(self)} trees, {len(self.opcodes)} nodes>"

    @functools.cached_property
    def _starts(self) -> list[NDArray[np.int64]]:
        """Where each tree starts and the last one ends, in the opcodes, the columns and the constants."""
        nodes = np.concatenate([[0], np.cumsum(self.lengths, dtype=np.int64)])
        is_leaf = self.opcodes <= pb.OP_WEIGHTED_VARIABLE
        takers = (np.flatnonzero(is_leaf & (self.opcodes != other)) for other in (pb.OP_CONSTANT, pb.OP_VARIABLE))
        return [nodes, *(np.searchsorted(places, nodes) for places in takers)]

    def _arrays_of(self, first: int, last: int) -> list[NDArray[Any]]:
        arrays: list[NDArray[Any]] = [self.opcodes, self.columns, self.constants]
        return [array[starts[first] : starts[last]] for array, starts in zip(arrays, self._starts, strict=True)]

    def _tree(self, index: int) -> Tree:
        opcodes, columns, constants = (array.tolist() for array in self._arrays_of(index, index + 1))
        return Tree(opcodes, columns, constants, self.order, [(arity, body._tree(0)) for arity, body in self.formulas])


@dataclass(frozen=True)
class Column:
    number: int


# One tree in prefix order. Its floats are constants.
Tokens = list[Op | Column | float]


def from_tokens(trees: Iterable[Tokens], labels: Sequence[str] | None = None) -> Population:
    opcodes, columns, constants, lengths = [], [], [], []
    for tokens in trees:
        for token in tokens:
            if isinstance(token, Op):
                opcodes.append(token)
            elif isinstance(token, Column):
                opcodes.append(Op.VARIABLE)
                columns.append(token.number)
            else:
                opcodes.append(Op.CONSTANT)
                constants.append(token)
        lengths.append(len(tokens))
    return Population(opcodes, columns, constants, lengths, labels=labels)


def concatenate(parts: Sequence[Population]) -> Population:
    """The parts must agree in all but their trees."""
    opcodes, columns, constants, lengths = (np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS)
    labels = parts[0].labels if all(part.labels for part in parts) else None
    return Population(opcodes, columns, constants, lengths, parts[0].order, labels, parts[0].formulas)


def unpack(parts: Sequence[pb.PackedTrees], labels: Sequence[str] | None) -> Population:
    """Joins trees from the server."""

    def joined(field: str, dtype: str) -> NDArray[Any]:
        return np.concatenate([np.frombuffer(getattr(part, field), dtype) for part in parts])

    order = next(name for name, value in _ORDERS.items() if value == parts[0].order)
    return Population(
        joined("opcodes", "u1"),
        joined("columns", "<u2"),
        joined("constants", "<f8"),
        joined("lengths", "<u4"),
        order,
        labels,
    )


def pack(
    population: Population, labels: tuple[str, ...] | None, dtype: np.dtype[Any], most_nodes: int, most_trees: int
) -> Iterator[tuple[range, Pieces]]:
    """Cuts the trees up for a dataset with `labels` and `dtype`. Yields each piece's trees and its PackedTrees."""
    columns = rebind(population, labels)
    opcodes, constants, lengths = population.opcodes, population.constants, population.lengths
    narrow_columns = bool(columns.max(initial=0) < 256)
    first = 0
    for count, nodes in _split(lengths, len(opcodes), most_nodes, most_trees):
        is_last = first + count == len(population)
        variables, numbers = (len(columns), len(constants)) if is_last else _count_leaves(opcodes[:nodes])
        with np.errstate(all="ignore"):  # The server would round them in just this way.
            rounded = constants[:numbers].astype(dtype, copy=False)
        form = pb.PackedTrees(
            order=_ORDERS[population.order],
            narrow_columns=narrow_columns,
            narrow_constants=dtype == np.float32,
            formulas=population._wire_formulas,
        )
        packed = frame(
            form,
            opcodes=opcodes[:nodes],
            columns=columns[:variables].astype("u1" if narrow_columns else "<u2", copy=False),
            constants=rounded,
            lengths=lengths[first : first + count],
        )
        yield range(first, first + count), packed
        first += count
        opcodes, columns, constants = opcodes[nodes:], columns[variables:], constants[numbers:]


def _formula(formula: tuple[int, Population]) -> pb.Formula:
    match formula:
        case (int(arity), Population() as body) if 0 < arity < 256:
            arrays = {name: getattr(body, name).tobytes() for name in _ARRAYS}
            return pb.Formula(arity=arity, body=pb.PackedTrees(order=_ORDERS[body.order], **arrays))
    raise Error(f"a formula must be a number of operands from 1 to 255 and a Population, not {formula!r:.60}")


def _split(sizes: NDArray[Any], total: int, most: int, most_items: int) -> list[tuple[int, int]]:
    """Cuts items into runs of about `most` in size, and gives each run's count and size. There is at least one."""
    if total <= most and len(sizes) <= most_items:
        return [(len(sizes), total)]
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    cuts = np.searchsorted(offsets, np.linspace(0, total, -(-total // most), endpoint=False))
    bounds = np.unique(np.concatenate([cuts, np.arange(0, len(sizes), most_items), [len(sizes)]]))
    return list(zip(np.diff(bounds).tolist(), np.diff(offsets[bounds]).tolist(), strict=True))


def rebind(population: Population, labels: tuple[str, ...] | None) -> NDArray[np.uint16]:
    if population.labels is None or population.labels == labels:
        return population.columns
    positions = {label: position for position, label in enumerate(labels or ())}
    rebound = np.array([positions.get(label, -1) for label in population.labels], dtype=int)[population.columns]
    if (rebound < 0).any():
        label = population.labels[population.columns[rebound.argmin()]]
        raise Error(f"the trees use the column {label!r}, and this dataset has no such label")
    return rebound.astype("<u2")


def _count_leaves(opcodes: NDArray[np.uint8]) -> tuple[int, int]:
    """How many entries of `columns` and of `constants` these nodes take."""
    leaves = np.count_nonzero(opcodes <= pb.OP_WEIGHTED_VARIABLE)
    constants = len(opcodes) - np.count_nonzero(opcodes)
    return int(leaves - constants), int(leaves - np.count_nonzero(opcodes == pb.OP_VARIABLE))


def _flat(values: ArrayLike, name: str, dtype: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise Error(f"{name} must be one flat array for all trees") from None
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise Error(f"{name} must be one flat array of numbers, not {array.dtype} of shape {array.shape}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
    if converted.dtype.kind == "u" and converted is not array and (converted != array).any():
        index = np.argmax(converted != array)
        raise Error(f"{name}[{index}] is {array[index]}, not a whole number from 0 to {np.iinfo(dtype).max}")
    return converted
