"""Score genetic-programming populations on a GPU or CPU, through a gptape server."""

import importlib
import os
from types import ModuleType

# Otherwise gRPC starts threads in every forked child, and those can abort it before it runs its program, as with
# subprocess's preexec_fn. gptape makes no call in such a child anyway.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from gptape._client import Client, connect
from gptape._dataset import Dataset
from gptape._errors import Error, InvalidTree, PrecisionWarning
from gptape._population import Op, Population
from gptape._results import DatasetInfo, Fit, Info, Scores, Status, Timing

__all__ = [
    "Client",
    "Dataset",
    "DatasetInfo",
    "Error",
    "Fit",
    "Info",
    "InvalidTree",
    "Op",
    "Population",
    "PrecisionWarning",
    "Scores",
    "Status",
    "Timing",
    "connect",
]


def __getattr__(name: str) -> ModuleType:
    """Imports an adapter, and so its framework, only when it is used."""
    if name in ("deap", "evogp", "gplearn", "operon", "ray", "sympy"):
        return importlib.import_module(f"gptape.{name}")
    raise AttributeError(f"module 'gptape' has no attribute {name!r}")
