"""The Ray actor that runs one server."""

import os
from typing import Any

import ray

from gptape._client import Client, connect
from gptape._dataset import Dataset
from gptape._errors import Error


class Worker:
    """Sets up whatever a call finds missing, so that a restarted one needs no telling. Errors are returned."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._client: Client | None = None
        self._datasets: dict[str, Dataset] = {}

    def call(self, table: list[Any], method: str | None, arguments: dict[str, Any]) -> Any:
        """`table` is empty for a method of the client. Outside a list, Ray would fetch it for each call."""
        try:
            self._client = self._client or connect(**self._settings)
            if table and table[0].hex() not in self._datasets:
                self._datasets[table[0].hex()] = self._client._upload(ray.get(table[0]))
            return method and getattr(self._datasets[table[0].hex()] if table else self._client, method)(**arguments)
        except Error as error:
            if self._client and self._client._server and self._client._server.has_ended():
                os._exit(1)  # Ray starts another actor, and repeats the call.
            return error

    def drop(self, key: str) -> None:
        if key in self._datasets:
            self._datasets.pop(key).drop()
