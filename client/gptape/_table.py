"""Turns a caller's arrays and data frames into an upload. The server checks the values themselves."""

import decimal
import numbers
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gptape._errors import Error, PrecisionWarning
from gptape._framing import Pieces, frame
from gptape.v1 import gptape_pb2 as pb

_BLOCK_BYTES = 2 << 20
_FLOAT32 = np.dtype("<f4")
_FLOAT64 = np.dtype("<f8")

# Rounding that moves a value by more than this part of its column's range gets a warning.
_HARMLESS_ROUNDING = 1e-3

# Names a column in a message.
_Namer = Callable[[int], str]


class Table:
    """X, y and weights, as arrays of the types that travel."""

    def __init__(self, X: Any, y: Any, weights: Any, dtype: DTypeLike | None, labels: Sequence[object] | None) -> None:
        _check_indexes(X=X, y=y, weights=weights)
        features = _as_array(X, "X")
        if features.ndim != 2:
            hint = "; for one column, use X.reshape(-1, 1) or X.to_frame()" if features.ndim == 1 else ""
            raise Error(f"X must be rows x columns, not a {type(X).__name__} of shape {features.shape}{hint}")
        self.index = X.index if hasattr(X, "iloc") else None
        self.labels = _labels_of(X, labels, features.shape[1])
        self.dtype = _choose_dtype(X, features, dtype)
        self.features = _convert(features, self.dtype, self._name_feature)
        self.target = self._vector(y, "y", self.dtype)
        self.weights = self._vector(weights, "weights", _FLOAT64)

    def requests(self) -> Iterator[Pieces]:
        rows, columns = self.features.shape
        shape = pb.DatasetShape(
            precision=pb.PRECISION_FLOAT32 if self.dtype == _FLOAT32 else pb.PRECISION_FLOAT64,
            rows=rows,
            columns=columns,
            has_target=self.target is not None,
            has_weights=self.weights is not None,
        )
        yield frame(pb.UploadRequest(header=pb.UploadHeader(shape=shape, labels=self.labels)))

        column_major = abs(self.features.strides[0]) < abs(self.features.strides[1])
        starts = self._block_starts()
        for start in starts:
            part = slice(start, start + starts.step)
            block = frame(
                pb.RowBlock(column_major=column_major),
                features=self.features[part].T if column_major else self.features[part],
                target=None if self.target is None else self.target[part],
                weights=None if self.weights is None else self.weights[part],
            )
            yield frame(pb.UploadRequest(), block=block)

    def request_count(self) -> int:
        return 1 + len(self._block_starts())

    def _block_starts(self) -> range:
        rows, columns = self.features.shape
        return range(0, rows, max(1, _BLOCK_BYTES // ((columns + 1) * self.dtype.itemsize)))

    def _name_feature(self, column: int) -> str:
        return f"X, column {self.labels[column]!r}" if self.labels else f"X, column {column}"

    def _vector(self, values: Any, name: str, dtype: np.dtype[Any]) -> NDArray[Any] | None:
        if values is None:
            return None
        array = _as_array(values, name)
        rows = len(self.features)
        if array.shape not in ((rows,), (rows, 1)):
            raise Error(f"{name} must have one value for each of X's {rows} rows, not shape {array.shape}")
        return _convert(array.reshape(rows, 1), dtype, lambda _: name, depth=1)[:, 0]


def _check_indexes(**arguments: Any) -> None:
    indexes = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first):
            row = next((row for row, (a, b) in enumerate(zip(first, index, strict=True)) if repr(a) != repr(b)), 0)
            raise Error(
                f"{first_name} and {name} have different pandas indexes, from row {row} on; "
                f"align them, or pass {name}.to_numpy() to pair rows by position"
            )


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        data = values.data if values.dtype.kind in "biuf" else values.data.astype(object)
        return np.where(np.ma.getmaskarray(values), np.nan, data)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c" and hasattr(values, "iloc"):  # One complex column would make them all so.
            array = np.asarray(values.astype(object))
    except ValueError as error:
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in values]
        ragged = (
            f"row {row} has {size} values, and row 0 has {sizes[0]}"
            for row, size in enumerate(sizes)
            if size != sizes[0]
        )
        raise Error(f"{name} is ragged: {next(ragged, error)}") from None
    except (TypeError, RuntimeError) as error:
        raise Error(f"{name} cannot be read as an array: {error}") from None
    # NumPy turns a list into text if any item is, which would hide the item at fault.
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def _labels_of(X: Any, labels: Sequence[object] | None, columns: int) -> tuple[str, ...] | None:
    if labels is None:
        labels = getattr(X, "column_names", None) if not hasattr(X, "iloc") else None
        labels = getattr(X, "columns", None) if labels is None else labels
    names = as_labels(labels)
    if names is not None and len(names) != columns:
        raise Error(f"labels must be a list of {columns} names, one for each column")
    return names


def as_labels(labels: Iterable[object] | None) -> tuple[str, ...] | None:
    if labels is None:
        return None
    if isinstance(labels, str | bytes | Set) or not isinstance(labels, Iterable):
        raise Error(f"labels must be a list of names, one for each column, not {type(labels).__name__}")
    return tuple(str(label).encode(errors="replace").decode() for label in labels)


def _choose_dtype(X: Any, features: NDArray[Any], dtype: DTypeLike | None) -> np.dtype[Any]:
    if dtype is None:
        # A frame of float32 and small integers becomes a float32 array, but is not all float32.
        types = X.dtypes if hasattr(X, "iloc") else [features.dtype]
        return _FLOAT32 if all(getattr(each, "type", None) is np.float32 for each in types) else _FLOAT64
    try:
        chosen = np.dtype(dtype).newbyteorder("<")
    except (TypeError, ValueError):
        chosen = np.dtype(object)
    if chosen not in (_FLOAT32, _FLOAT64):
        raise Error(f"dtype must be float32 or float64, not {dtype!r}")
    return chosen


def _convert(array: NDArray[Any], dtype: np.dtype[Any], name: _Namer, depth: int = 0) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        array = _numbers_in(array, name)
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
        if array.size and not np.can_cast(array.dtype, dtype):
            _check_rounding(array, converted, name, depth)
    return converted


def _numbers_in(array: NDArray[Any], name: _Namer) -> NDArray[np.float64]:
    result = np.empty(array.shape, order="F")
    for column, values in enumerate(array.T):
        strange = {kind for kind in set(map(type, values)) if not _is_number(kind)}
        if strange:
            row = next(row for row, value in enumerate(values) if type(value) in strange)
            raise Error(f"{name(column)}, row {row}: {values[row]!r:.60} is not a number")
        try:
            result[:, column] = values
        except (OverflowError, ValueError) as error:
            raise Error(f"{name(column)}: {error}") from None
    return result


def _is_number(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, numbers.Real | decimal.Decimal | np.bool_)


def _check_rounding(array: NDArray[Any], converted: NDArray[Any], name: _Namer, depth: int) -> None:
    overflows = np.isinf(converted) & np.isfinite(array)
    if overflows.any():
        row, column = np.argwhere(overflows)[0]
        raise Error(f"{name(int(column))}, row {row}: {array[row, column]} overflows {converted.dtype.name}")
    highest, lowest = array.max(axis=0).astype(float), array.min(axis=0).astype(float)
    span = np.where(highest > lowest, highest - lowest, np.abs(highest))
    for column in np.flatnonzero(np.abs(converted - array).max(axis=0) > _HARMLESS_ROUNDING * span)[:1]:
        message = f'{name(int(column))} loses much of its variation in {converted.dtype.name}; use dtype="float64"'
        warnings.warn(message, PrecisionWarning, stacklevel=5 + depth)  # The caller of upload.
