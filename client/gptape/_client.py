"""Connects to a server, and uploads data to it."""

import contextlib
import dataclasses
from collections.abc import Sequence
from types import TracebackType

from numpy.typing import ArrayLike, DTypeLike

from gptape._connection import Connection, check_not_forked
from gptape._dataset import Dataset
from gptape._endpoint import Endpoint, Tls, choose_endpoint
from gptape._errors import Error
from gptape._framing import frame
from gptape._private_server import PrivateServer
from gptape._results import DatasetInfo, Info
from gptape._table import Table
from gptape.v1 import gptape_pb2 as pb

_INFO_SECONDS = 20


class Client:
    """A connection to a server; see `connect`. Threads may share one.

    A pickled copy connects to the same server at its first call, with the token in GPTAPE_TOKEN.
    """

    def __init__(self, endpoint: Endpoint, token: str | None = None, server: PrivateServer | None = None) -> None:
        self.address = endpoint.address
        self._server = server
        self._connection = Connection(endpoint, token, server.has_ended if server else endpoint.is_gone)
        self._datasets: set[Dataset] = set()
        self._device: str | None = None

    def upload(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        labels: Sequence[object] | None = None,
    ) -> Dataset:
        """Puts data on the server's device, until it is dropped or this client is closed.

        The dataset keeps the arrays, to upload them again if the server restarts or evicts them.

        Args:
            X: Rows x columns of finite numbers, such as a NumPy array or a pandas DataFrame.
            y: The target. Without one, the dataset can only predict.
            weights: How much each row counts in a metric.
            dtype: float32 or float64, for the data and all arithmetic. By default, float32 if all of X is.
            labels: The columns' names. By default, a DataFrame's own.
        """
        return self._upload(Table(X, y, weights, dtype, labels))

    def info(self) -> Info:
        """Describes the server and its datasets."""
        info = self._connection.call("Info", frame(pb.InfoRequest()), pb.InfoResponse)
        return Info(
            version=info.version,
            device=info.device,
            device_description=info.device_description,
            memory_used=info.memory_used,
            memory_limit=info.memory_limit,
            datasets=[
                DatasetInfo(
                    short_id=dataset.short_id,
                    dtype="float32" if dataset.shape.precision == pb.PRECISION_FLOAT32 else "float64",
                    rows=dataset.shape.rows,
                    columns=dataset.shape.columns,
                    bytes=dataset.bytes,
                )
                for dataset in info.datasets
            ],
            operators={operator.name: operator.arity for operator in info.operators},
            limits=dict(sorted(info.limits.items())),
        )

    def close(self) -> None:
        """Drops this client's datasets, and stops the server if it is private."""
        if self._server is not None:
            self._connection.close()  # Its data ends with it.
        for dataset in list(self._datasets):
            dataset.drop()
        self._connection.close()
        if self._server is not None:
            self._server.stop()

    @property
    def device(self) -> str:
        """The server's: "cpu" or "cuda:N"."""
        self._device = self._device or self.info().device
        return self._device

    @property
    def is_private(self) -> bool:
        """Whether the server is this client's own."""
        return self._server is not None

    def _upload(self, table: Table) -> Dataset:
        dataset = Dataset(self, table)
        self._datasets.add(dataset)
        return dataset

    def __reduce__(self) -> tuple[type["Client"], tuple[Endpoint]]:
        return Client, (self._connection.endpoint,)

    def __deepcopy__(self, memo: object) -> "Client":
        """A copy of an estimator, such as scikit-learn makes, goes on using the same connection."""
        return self

    def __enter__(self) -> "Client":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    tls: Tls = None,
    insecure: bool = False,
    patience: float = 60,
    device: str | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
) -> Client:
    """Connects to the server at "HOST:PORT" or "unix:PATH", or with no address starts a private one.

    Args:
        address: Where a running server listens.
        token: Its bearer token. By default, GPTAPE_TOKEN.
        tls: True, False, or a PEM file of the certificates to trust. By default it is on if there is a token, unless
            that comes from GPTAPE_TOKEN and the server is on this machine.
        insecure: Allows the token to travel without TLS.
        patience: For how many seconds a call keeps trying a server that is busy or has gone away.
        device: For a private server: "auto" (the default), "cpu", "cuda" or "cuda:N".
        threads: For a private server: how many cores it uses. By default, all.
        memory_limit: For a private server: the device memory that it may use, in bytes or such as "8GiB".
    """
    check_not_forked()
    own = {"device": device, "threads": threads, "memory-limit": memory_limit}
    settings = {name: value for name, value in own.items() if value is not None}
    if address is None:
        if token is not None or tls is not None or insecure:
            raise Error("token, tls and insecure need an address; only its own user can reach a private server")
        server = PrivateServer(settings)
        return Client(
            dataclasses.replace(choose_endpoint(server.address, None, False, False, patience), is_private=True),
            server=server,
        )
    endpoint = choose_endpoint(address, token, tls, insecure, patience)
    if settings:
        raise Error("device, threads and memory_limit are for a private server; a running one has chosen its own")
    with contextlib.ExitStack() as on_failure:
        client = on_failure.enter_context(Client(endpoint, token))
        client._device = client._connection.call_once(
            "Info", frame(pb.InfoRequest()), pb.InfoResponse, _INFO_SECONDS
        ).device
        on_failure.pop_all()
    return client
