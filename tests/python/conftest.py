import numpy as np
import pytest

import gptape
from servers import HAS_GPU, running_server


@pytest.fixture(
    scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not HAS_GPU, reason="no GPU"))]
)
def gp(request):
    """A private server on each device."""
    with gptape.connect(device=request.param) as client:
        yield client


@pytest.fixture(scope="session")
def cpu():
    """For tests in which the device plays no part."""
    with gptape.connect(device="cpu") as client:
        yield client


@pytest.fixture
def shared_server(request):
    with running_server("--listen=127.0.0.1:0", log_level=getattr(request, "param", "info")) as process:
        yield process


@pytest.fixture
def rng():
    return np.random.default_rng(7)
