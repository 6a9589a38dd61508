"""Keeps one upload on its server."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from gptape._connection import Connection, DatasetLost, check_not_forked, is_forked
from gptape._errors import Error
from gptape._framing import Pieces, frame
from gptape._table import Table
from gptape.v1 import gptape_pb2 as pb

_DROP_SECONDS = 5
_SECONDS_BEFORE_PROGRESS = 1.0


class Residence:
    """Without a table, it only borrows an upload that another process made, and can neither restore nor drop it."""

    def __init__(self, connection: Connection, table: Table | None, dataset_id: str = "") -> None:
        self._connection = connection
        self._table = table
        self._receipt = pb.UploadResponse(dataset_id=dataset_id) if table is None else _upload(connection, table)
        self.id = self._receipt.dataset_id
        self._lock = threading.Lock()
        self._restoring = threading.Lock()
        self._is_dropped = False
        self._holders = 1  # The caller, and each running call.

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Puts off dropping until all of a call's requests have ended."""
        check_not_forked()
        with self._lock:
            if self._is_dropped:
                raise Error("the client is closed" if self._connection.is_closed else "the dataset has been dropped")
            self._holders += 1
        try:
            yield
        finally:
            self._let_go()

    def restore(self) -> None:
        """Uploads the data again, unless another thread just has. The id tells whether it is still the same."""
        if self._table is None:
            raise Error("the server has lost the dataset, and a pickled copy has no data to upload again")
        with self._restoring:
            with contextlib.suppress(DatasetLost):
                nothing = frame(pb.ParseRequest(dataset_id=self.id))
                self._connection.call("Parse", nothing, pb.ParseResponse)
                return
            try:
                receipt = _upload(self._connection, self._table)
            except Error as error:
                raise Error(f"the server has lost the dataset, and uploading it again failed: {error}") from None
            if receipt.dataset_id != self.id:
                self._undo(receipt)
                raise Error("the server has lost the dataset, and its arrays have changed since they were uploaded")
            self._receipt = receipt

    def drop(self) -> None:
        if is_forked():
            return
        with self._lock:
            was_dropped, self._is_dropped = self._is_dropped, True
        if not was_dropped:
            self._let_go()

    def _let_go(self) -> None:
        with self._lock:
            self._holders -= 1
            is_last = self._holders == 0
        if is_last and self._table is not None:
            self._table = None
            self._undo(self._receipt)

    def _undo(self, receipt: pb.UploadResponse) -> None:
        request = pb.DropRequest(dataset_id=receipt.dataset_id, residency=receipt.residency)
        with contextlib.suppress(Error):  # The server has lost the data anyway, or will evict it.
            self._connection.call_once("Drop", frame(request), pb.DropResponse, _DROP_SECONDS)


def _upload(connection: Connection, table: Table) -> pb.UploadResponse:
    if sys.stderr is None or not sys.stderr.isatty():
        return connection.send_stream("Upload", table.requests, pb.UploadResponse)

    from rich.console import Console
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    task = progress.add_task("Uploading", total=table.request_count())
    start, has_ended, showing = time.monotonic(), False, threading.Lock()

    def requests() -> Iterator[Pieces]:
        """gRPC runs this on a thread of its own."""
        for done, request in enumerate(table.requests()):
            progress.update(task, completed=done)
            with showing:
                if not has_ended and time.monotonic() - start >= _SECONDS_BEFORE_PROGRESS:
                    progress.start()
            yield request

    try:
        return connection.send_stream("Upload", requests, pb.UploadResponse)
    finally:
        with showing:
            has_ended = True
            progress.stop()
