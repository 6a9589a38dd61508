"""Cuts a call's trees into the parts of requests."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gptape._connection import enum_choices
from gptape._errors import Error, choose
from gptape._framing import Pieces, frame
from gptape._population import Population, pack
from gptape._rows import Selection
from gptape.v1 import gptape_pb2 as pb

Trees = Iterable[str] | Population

# The trees of one request, and their message.
Part = tuple[range, Pieces]

# A call goes as several requests, so that sending, compiling and scoring overlap. Trees share work only within one.
_NODES_PER_REQUEST = 1_000_000
# Where the device outruns the host, there is nothing to share, and overlap is all that counts.
NODES_PER_LIGHT_REQUEST = 260_000
NODES_PER_FIT_REQUEST = 50_000
_LIGHT_REQUESTS = 4
_MASK_BYTES_PER_REQUEST = 64 << 20
_CHARACTERS_PER_NODE = 5

_DIALECTS = enum_choices(pb.Dialect, "DIALECT_")
_VARIABLES = enum_choices(pb.Variables, "VARIABLES_")


class Batch:
    """A call's trees, checked."""

    def __init__(
        self, trees: Trees, labels: tuple[str, ...] | None, dtype: np.dtype[Any], dialect: str, variables: str
    ) -> None:
        self._dialect = choose("dialect", dialect, _DIALECTS)
        self._variables = choose("variables", variables, _VARIABLES)
        self._labels = labels
        self._dtype = dtype
        self._trees = trees if isinstance(trees, Population) else as_texts(trees)

    def __len__(self) -> int:
        return len(self._trees)

    def parts(self, rows: Selection | None = None, light_nodes: int = 0) -> Iterator[Part]:
        """Each message is a Trees. With `light_nodes`, a call of more nodes than that is cut up for overlap."""
        if isinstance(self._trees, Population):
            limits = _limits(len(self._trees.opcodes), len(self), rows, light_nodes)
            for trees, packed in pack(self._trees, self._labels, self._dtype, *limits):
                yield trees, frame(pb.Trees(), packed=packed)
        else:
            for trees, text in self.text_parts(rows, light_nodes):
                yield trees, frame(pb.Trees(), text=text)

    def text_parts(self, rows: Selection | None = None, light_nodes: int = 0) -> Iterator[Part]:
        """Each message is a TextTrees."""
        assert not isinstance(self._trees, Population)
        joined = join_texts(self._trees)
        most_nodes, most_trees = _limits(len(joined) // _CHARACTERS_PER_NODE, len(self), rows, light_nodes)
        size = len(joined) // (len(joined) // (most_nodes * _CHARACTERS_PER_NODE) + 1)
        form = pb.TextTrees(dialect=self._dialect, variables=self._variables)
        first = start = 0
        while True:
            text = np.frombuffer(joined, "u1")[start : joined.find(0, start + size) + 1 or len(joined)]
            count = _count_ends(text)
            if count > most_trees:
                count, text = most_trees, text[: np.flatnonzero(text == 0)[most_trees - 1] + 1]
            yield range(first, first + count), frame(form, joined_trees=text)
            first, start = first + count, start + len(text)
            if start == len(joined):
                return


def _limits(nodes: int, trees: int, rows: Selection | None, light_nodes: int) -> tuple[int, int]:
    """The most nodes and trees for one request."""
    most_nodes, most_trees = _NODES_PER_REQUEST, _NODES_PER_REQUEST  # Empty trees count too.
    if light_nodes:
        most_nodes = min(most_nodes, max(light_nodes, nodes // _LIGHT_REQUESTS + 1))
    if rows is None:
        return most_nodes, most_trees
    if rows.tree_masks is None:
        # What every request repeats should not outweigh its trees.
        return max(most_nodes, min(sum(map(len, rows.shared)), 8 * _NODES_PER_REQUEST)), most_trees
    if len(rows.tree_masks) != trees:
        raise Error(f"rows: there are {len(rows.tree_masks)} masks for {trees} trees")
    return most_nodes, min(most_trees, _MASK_BYTES_PER_REQUEST // rows.tree_masks.shape[1] + 1)


def as_texts(trees: Iterable[str]) -> list[str]:
    is_ordered = isinstance(trees, Iterable) and not isinstance(trees, Set) and getattr(trees, "ndim", 1) == 1
    if isinstance(trees, str | bytes) or not is_ordered:
        raise Error(f"trees must be a list of strings or a gptape.Population, not {type(trees).__name__}")
    return list(trees)


def join_texts(trees: list[str]) -> bytes:
    """A NUL or a lone surrogate cannot travel. As "?", it gets the parser's message."""
    try:
        joined = "\0".join([*trees, ""]).encode(errors="replace")
    except TypeError:
        index, tree = next((index, tree) for index, tree in enumerate(trees) if not isinstance(tree, str))
        raise Error(f"tree {index} must be a string, not {type(tree).__name__}") from None
    if _count_ends(np.frombuffer(joined, "u1")) > len(trees):
        return join_texts([tree.replace("\0", "?") for tree in trees])
    return joined


def _count_ends(text: NDArray[np.uint8]) -> int:
    return len(text) - int(np.count_nonzero(text))
