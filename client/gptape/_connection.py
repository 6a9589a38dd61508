"""The gRPC calls of gptape.v1, tried again where that can help, and with their failures as gptape's errors."""

import collections
import contextlib
import itertools
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message

from gptape._endpoint import Endpoint
from gptape._errors import Error
from gptape._framing import Pieces

_Response = TypeVar("_Response", bound=Message)
_Result = TypeVar("_Result")

# Puts a dataset back on the server.
Restore = Callable[[], None]

_SERVICE = "/gptape.v1.Evaluator/"
_OWN_REFUSALS = ("the server is busy", "the server is stopping")
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)

# Enough that the server compiles one request and runs another while the next is on its way.
_REQUESTS_IN_FLIGHT = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 1.0

_chance = random.SystemRandom()  # The caller's own generator must not move.
_grpc_process: int | None = None


def enum_choices(wire_enum: EnumTypeWrapper, prefix: str) -> dict[str, Any]:
    """Maps "mse" to METRIC_MSE, and so on."""
    return {name.removeprefix(prefix).lower(): value for name, value in wire_enum.items()}


def is_forked() -> bool:
    """Whether this process has inherited gRPC's state without its threads, so that any call could hang."""
    return _grpc_process not in (None, os.getpid())


def check_not_forked() -> None:
    if is_forked():
        raise Error(
            "gptape cannot be used in a process that was forked after its parent had connected; "
            'use the start method "spawn" or "forkserver", and pass the client or dataset to each worker'
        )


class DatasetLost(Error):
    """The server does not have the dataset."""


class Connection:
    """Opens its channel at the first call. `is_gone` tells whether the server is known never to come back."""

    def __init__(self, endpoint: Endpoint, token: str | None, is_gone: Callable[[], bool]) -> None:
        self.endpoint = endpoint
        self.is_closed = False
        self._metadata = endpoint.metadata(token)
        self._is_gone = is_gone
        self._opening = threading.Lock()
        self._channel: grpc.Channel | None = None

    def call(
        self, method: str, request: Pieces, response: type[_Response], restore: Restore | None = None
    ) -> _Response:
        return self._persist(lambda: self._invoke("unary_unary", method, response, request), restore)

    def call_once(self, method: str, request: Pieces, response: type[_Response], timeout: float) -> _Response:
        return self._persist(lambda: self._invoke("unary_unary", method, response, request, timeout), None, patience=0)

    def call_each(
        self, method: str, requests: Iterable[Pieces], response: type[_Response], restore: Restore
    ) -> list[_Response]:
        """Makes the calls a few at a time, and gives their answers in order."""
        requests = iter(requests)
        first = list(itertools.islice(requests, 2))
        if len(first) == 1:  # A blocking call saves handing over between threads.
            return [self.call(method, first[0], response, restore)]
        answers: list[_Response] = []
        running: collections.deque[tuple[Pieces, Any]] = collections.deque()

        def finish_oldest() -> None:
            request, call = running[0]
            tries = itertools.chain(
                [call.result], itertools.repeat(lambda: self._invoke("unary_unary", method, response, request))
            )
            answers.append(self._persist(lambda: next(tries)(), restore))
            running.popleft()

        try:
            for request in itertools.chain(first, requests):
                running.append((request, self._begin("unary_unary", method, response, request)))
                if len(running) > _REQUESTS_IN_FLIGHT:
                    finish_oldest()
            while running:
                finish_oldest()
            return answers
        finally:
            for _, call in running:
                call.cancel()

    def send_stream(
        self, method: str, requests: Callable[[], Iterator[Pieces]], response: type[_Response]
    ) -> _Response:
        def send() -> _Response:
            # Unlike a blocking call, this can be cancelled while a prompt holds on to the traceback of a Ctrl-C.
            call = self._begin("stream_unary", method, response, requests())
            try:
                answer: _Response = call.result()
                return answer
            finally:
                call.cancel()

        return self._persist(send, None)

    def receive_stream(
        self,
        method: str,
        request: Pieces,
        response: type[_Response],
        take: Callable[[_Response], bool],
        restore: Restore,
    ) -> None:
        """Gives `take` each message for as long as it wants more. After a failure, they come again from the first."""

        def receive() -> None:
            call: Any = self._invoke("unary_stream", method, response, request)
            try:
                all(map(take, call))
            finally:
                call.cancel()

        self._persist(receive, restore)

    def close(self) -> None:
        self.is_closed = True
        if not is_forked():
            with self._opening:
                if self._channel is not None:
                    self._channel.close()

    def _invoke(
        self, kind: str, method: str, response: type[_Response], request: Any, timeout: float | None = None
    ) -> _Response:
        with self._open() as channel:
            stub = getattr(channel, kind)(_SERVICE + method, b"".join, response.FromString)
            answer: _Response = stub(request, timeout=timeout, metadata=self._metadata)
            return answer

    def _begin(self, kind: str, method: str, response: type[Message], request: Any) -> Any:
        with self._open() as channel:
            stub = getattr(channel, kind)(_SERVICE + method, b"".join, response.FromString)
            return stub.future(request, metadata=self._metadata)

    @contextlib.contextmanager
    def _open(self) -> Iterator[grpc.Channel]:
        global _grpc_process
        check_not_forked()
        with self._opening:
            if self.is_closed:
                raise Error("the client is closed")
            if self._channel is None:
                _grpc_process = os.getpid()
                self._channel = self.endpoint.open_channel()
        try:
            yield self._channel
        except ValueError as error:
            if self.is_closed:  # By another thread.
                raise Error("the client is closed") from error
            raise

    def _persist(
        self, attempt: Callable[[], _Result], restore: Restore | None, patience: float | None = None
    ) -> _Result:
        """Backs off from a server that is busy or away, and restores a dataset that it has lost."""
        left, pause, has_restored = self.endpoint.patience if patience is None else patience, _FIRST_PAUSE, False
        while True:
            try:
                return attempt()
            except grpc.RpcError as error:
                code, details = error.code(), error.details()
            is_lost = code == grpc.StatusCode.NOT_FOUND
            if is_lost and restore is not None and not has_restored:
                has_restored = True
            elif left > 0 and (restore if is_lost else code in _PASSING) and not self.is_closed and not self._is_gone():
                # Only pauses use up patience, since a call that ran for long has not been kept waiting.
                time.sleep(pause * _chance.uniform(0.5, 1.5))
                left, pause = left - pause, min(2 * pause, _LONGEST_PAUSE)
            else:
                raise (DatasetLost if is_lost else Error)(self._explain(code, details or code.name))
            if is_lost and restore is not None:
                restore()

    def _explain(self, code: grpc.StatusCode, details: str) -> str:
        if self.is_closed:
            return "the client is closed"
        if code == grpc.StatusCode.UNAUTHENTICATED and not self._metadata:
            return f"{details}; pass token= or set GPTAPE_TOKEN, and pass insecure=True if the server has no TLS"
        if code in (*_PASSING, grpc.StatusCode.DEADLINE_EXCEEDED) and not details.startswith(_OWN_REFUSALS):
            way = "with" if self.endpoint.has_tls else "without"
            return f"no answer from a gptape server at {self.endpoint.address} ({way} TLS): {details}"
        return details
