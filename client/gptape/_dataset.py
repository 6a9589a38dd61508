"""Data on a server, and the calls that run trees on it."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from gptape._errors import Error, InvalidTree, choose
from gptape._framing import Pieces, frame
from gptape._population import Population, unpack
from gptape._requests import NODES_PER_FIT_REQUEST, NODES_PER_LIGHT_REQUEST, Batch, Part, Trees
from gptape._residence import Residence
from gptape._results import Fit, Scores
from gptape._rows import Rows, Selection
from gptape._scoring import MATH, Fixed, fit_request, fitted_trees, flat_mask, joined_scores, scoring_request
from gptape._table import Table
from gptape.v1 import gptape_pb2 as pb

if TYPE_CHECKING:
    from gptape._client import Client

Math = Literal["accurate", "fast"]
OnInvalid = Literal["raise", "worst"]
Variables = Literal["auto", "labels", "positions"]

_Response = TypeVar("_Response", pb.EvaluateResponse, pb.FitConstantsResponse, pb.ParseResponse, pb.ExplainResponse)

_RAISES = {"raise": True, "worst": False}

# On up to so many rows, a GPU scores trees about as fast as the host compiles them.
_LIGHT_ROWS = 32_768


class Dataset:
    """Immutable data on a server's device; see `Client.upload`.

    These arguments mean the same in every method:

    - trees: A list of strings, or a `Population`.
    - dialect: How text is read. "standard" has IEEE meanings and Python's precedence; "gplearn", "operon",
      "pysr" and "evogp" have those frameworks'.
    - variables: Whether text names columns by "labels" or by "positions" (x0, x1, ..., or the dialect's form).
      "auto" takes both, and refuses a name that could be either.
    - rows: A slice, a boolean mask or positions (repeats allowed). By default, all rows.
    - math: "fast" allows a GPU's approximations in float32.
    - on_invalid: "raise" raises `InvalidTree` for a malformed tree; "worst" goes on with the others.
    """

    def __init__(self, client: "Client", table: Table) -> None:
        self.client = client
        self.shape: tuple[int, ...] = table.features.shape
        self.dtype = table.dtype
        self.labels = table.labels
        self._index = table.index
        self._residence = Residence(client._connection, table)
        self._id = self._residence.id

    def evaluate(
        self,
        trees: Trees,
        metric: str = "mse",
        dialect: str = "standard",
        linear_scaling: bool = False,
        rows: Rows = None,
        math: Math = "accurate",
        *,
        huber_delta: float = 1.0,
        variables: Variables = "auto",
        on_invalid: OnInvalid = "raise",
        early_stop: bool = True,
        share_subtrees: bool = True,
    ) -> Scores:
        """Scores each tree.

        Lower is better for "mse", "rmse", "mae", "nmse", "max_error", "huber" and "log_loss", and higher for "r2",
        "pearson", "spearman", "gplearn_spearman" and "accuracy". `rows` may also be trees x rows of booleans.

        With `linear_scaling`, it scores `slope * prediction + intercept`, fitted by least squares.
        `early_stop` and `share_subtrees` change only the speed; they are there to be measured.
        """
        request = scoring_request(metric, linear_scaling, math, huber_delta)
        request.dataset_id = self._id
        request.no_early_stop, request.no_shared_subtrees = not early_stop, not share_subtrees
        selection = Selection(rows, self.shape[0], self._index)
        is_light = selection.count <= _LIGHT_ROWS and self.client.device != "cpu"
        parts = Batch(trees, self.labels, self.dtype, dialect, variables).parts(
            selection, is_light * NODES_PER_LIGHT_REQUEST
        )
        requests = _requests(request, parts, selection)
        answers, problems = self._call_in_parts("Evaluate", requests, pb.EvaluateResponse, on_invalid)
        return joined_scores(answers, linear_scaling, problems)

    def fit_constants(
        self,
        trees: Trees,
        iterations: int = 10,
        metric: str = "mse",
        dialect: str = "standard",
        linear_scaling: bool = False,
        rows: Rows = None,
        math: Math = "accurate",
        *,
        restarts: int = 0,
        seed: int = 0,
        fixed: Fixed = None,
        fit_weights: bool = True,
        fit_exponents: bool = False,
        huber_delta: float = 1.0,
        variables: Variables = "auto",
        on_invalid: OnInvalid = "raise",
    ) -> Fit:
        """Fits each tree's constants by least squares. A tree keeps its own unless the new ones score better.

        Arguments that are not listed here mean what they do in `evaluate`.

        Args:
            iterations: The most steps of Levenberg-Marquardt to try from each start.
            restarts: Further starts for each tree, drawn around its own constants with `seed`.
            fixed: True for each constant that must keep its value: a list, or None, for each tree, or one flat array.
            fit_weights: Whether the weights of weighted variables are fitted.
            fit_exponents: Whether exponents that are whole numbers are fitted.
        """
        scoring = scoring_request(metric, linear_scaling, math, huber_delta)
        scoring.dataset_id = self._id
        request = fit_request(iterations, restarts, seed, fit_weights, fit_exponents)
        selection = Selection(rows, self.shape[0], self._index)
        population, unread = self._parse(trees, dialect, variables, on_invalid)
        mask = flat_mask(fixed, population)

        def own_mask(part: range) -> NDArray[np.bool_] | None:
            return None if mask is None else mask[slice(*population._starts[2][[part.start, part.stop]])]

        # Constants travel unrounded, so that those which are not fitted come back as they went.
        batch = Batch(population, self.labels, np.dtype(np.float64), dialect, variables)
        parts = batch.parts(selection, 0 if self.client.device == "cpu" else NODES_PER_FIT_REQUEST)
        requests = (
            (part, frame(request, scoring=message, fixed=own_mask(part)))
            for part, message in _requests(scoring, parts, selection)
        )
        answers, problems = self._call_in_parts("FitConstants", requests, pb.FitConstantsResponse, on_invalid)
        scores = joined_scores([answer.scores for answer in answers], linear_scaling, problems | unread)
        return Fit(**vars(scores), trees=fitted_trees(population, answers, self.labels))

    def predict(
        self,
        trees: Trees,
        dialect: str = "standard",
        rows: Rows = None,
        math: Math = "accurate",
        *,
        variables: Variables = "auto",
        on_invalid: OnInvalid = "raise",
    ) -> NDArray[np.floating[Any]]:
        """Gives trees x rows of predictions, in the dataset's type. An invalid tree's are NaN."""
        batch = Batch(trees, self.labels, self.dtype, dialect, variables)
        return self._receive_values(batch, rows, math, on_invalid, are_errors=False)

    def case_errors(
        self,
        trees: Trees,
        dialect: str = "standard",
        rows: Rows = None,
        math: Math = "accurate",
        *,
        variables: Variables = "auto",
        on_invalid: OnInvalid = "raise",
    ) -> NDArray[np.floating[Any]]:
        """Gives trees x rows of |prediction - y|, for lexicase selection. None is NaN: the worst is infinity."""
        batch = Batch(trees, self.labels, self.dtype, dialect, variables)
        return self._receive_values(batch, rows, math, on_invalid, are_errors=True)

    def parse(
        self, trees: Trees, dialect: str = "standard", *, variables: Variables = "auto", on_invalid: OnInvalid = "raise"
    ) -> Population:
        """Packs text, for faster calls. With on_invalid="worst", a malformed tree becomes an empty, invalid one.

        The result remembers this dataset's labels, and finds its columns by them on any other.
        """
        return self._parse(trees, dialect, variables, on_invalid)[0]

    def explain(
        self, trees: Trees, dialect: str = "standard", *, variables: Variables = "auto", on_invalid: OnInvalid = "raise"
    ) -> str:
        """Gives the tape that `evaluate` would run, as text."""
        parts = list(Batch(trees, self.labels, self.dtype, dialect, variables).parts())
        requests = _requests(pb.ExplainRequest(dataset_id=self._id), parts)
        answers, _ = self._call_in_parts("Explain", requests, pb.ExplainResponse, on_invalid)
        return "".join(
            f"# A further tape, whose tree 0 is tree {part.start}\n" * (part.start > 0) + answer.listing
            for (part, _), answer in zip(parts, answers, strict=True)
        )

    def drop(self) -> None:
        """Frees the data, unless another upload of the same data still holds it. Running calls finish."""
        self._residence.drop()
        self.client._datasets.discard(self)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the way to the data, and not the data."""
        # An index that names rows is data too. In its place stands one that no pandas mask matches.
        is_plain = self._index is None or type(self._index).__name__ == "RangeIndex"
        return {**vars(self), "_residence": None, "_index": self._index if is_plain else ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._residence = Residence(self.client._connection, None, self._id)

    def __copy__(self) -> "Dataset":
        return self

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def __repr__(self) -> str:
        return f"<gptape.Dataset of {self.shape[0]} rows x {self.shape[1]} columns, {self.dtype.name}>"

    def _parse(
        self, trees: Trees, dialect: str, variables: Variables, on_invalid: OnInvalid
    ) -> tuple[Population, dict[int, str]]:
        if isinstance(trees, Population):
            return trees, {}
        parts = Batch(trees, self.labels, self.dtype, dialect, variables).text_parts()
        requests = _requests(pb.ParseRequest(dataset_id=self._id), parts)
        answers, problems = self._call_in_parts("Parse", requests, pb.ParseResponse, on_invalid)
        return unpack([answer.trees for answer in answers], self.labels), problems

    def _call_in_parts(
        self, method: str, requests: Iterable[Part], response: type[_Response], on_invalid: OnInvalid
    ) -> tuple[list[_Response], dict[int, str]]:
        raises = choose("on_invalid", on_invalid, _RAISES)
        firsts = []

        def messages() -> Iterator[Pieces]:
            for trees, message in requests:
                firsts.append(trees.start)
                yield message

        with self._residence.held():
            answers = self.client._connection.call_each(method, messages(), response, self._residence.restore)
        problems: dict[int, str] = {}
        for first, answer in zip(firsts, answers, strict=True):
            holder = answer.scores if isinstance(answer, pb.FitConstantsResponse) else answer
            problems.update(_numbered(holder.problems, first))
        if problems and raises:
            raise InvalidTree(problems)
        return answers, problems

    def _receive_values(
        self, batch: Batch, rows: Rows, math: Math, on_invalid: OnInvalid, are_errors: bool
    ) -> NDArray[np.floating[Any]]:
        raises = choose("on_invalid", on_invalid, _RAISES)
        selection = Selection(rows, self.shape[0], self._index)
        request = pb.PredictRequest(dataset_id=self._id, math=choose("math", math, MATH), case_errors=are_errors)
        try:
            # Linux may grant more than it has, and then kill the process that fills it.
            size = len(batch) * selection.count * self.dtype.itemsize
            if sys.platform == "linux" and size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
                raise MemoryError(f"They need {size >> 30} GiB.")
            matrix = np.empty((len(batch), selection.count), self.dtype)
        except MemoryError as error:
            raise Error(f"the values do not fit in memory; ask for fewer trees or rows. {error}") from None

        problems: dict[int, str] = {}

        def take(first_tree: int, block: pb.PredictResponse) -> bool:
            problems.update(_numbered(block.problems, first_tree))
            if block.problems:
                return True
            places = np.frombuffer(block.trees, "<u4")
            values = np.frombuffer(block.values, self.dtype).reshape(len(places), -1)
            matrix[first_tree:][places, block.first_row : block.first_row + values.shape[1]] = values
            return not (problems and raises)

        with self._residence.held():
            for trees, framed in _requests(request, batch.parts(selection), selection):
                self.client._connection.receive_stream(
                    "Predict", framed, pb.PredictResponse, functools.partial(take, trees.start), self._residence.restore
                )
        if problems and raises:
            raise InvalidTree(problems)
        matrix[list(problems)] = np.inf if are_errors else np.nan
        return matrix


def _requests(request: Message, parts: Iterable[Part], rows: Selection | None = None) -> Iterator[Part]:
    """Puts each part's trees, and their rows, into a copy of the request."""
    for trees, message in parts:
        yield trees, frame(request, trees=message, rows=rows.for_trees(trees.start, len(trees)) if rows else None)


def _numbered(problems: Iterable[pb.Problem], first: int) -> dict[int, str]:
    return {first + problem.tree: problem.message for problem in problems}
