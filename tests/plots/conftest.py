import matplotlib.pyplot as plt
import pytest

from tests.results.conftest import make_results  # noqa: F401


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
