"""Score genetic-programming populations on a GPU or CPU, through a gptape server."""

import importlib
from types import ModuleType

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
