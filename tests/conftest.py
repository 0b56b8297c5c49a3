import os
import signal
from pathlib import Path

import hypothesis
import jax
import pytest

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=30
)
hypothesis.settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"

# JAX 0.10 has an older code generator, which compiles in a third of the time. XLA reads this flag
# when it first compiles, and child processes inherit it.
if jax.__version__.startswith("0.10."):
    flags = os.environ.get("XLA_FLAGS", "")
    os.environ["XLA_FLAGS"] = f"--xla_cpu_use_fusion_emitters=false {flags}"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real preference files, which the project does not ship."""
    folder = os.environ.get("JAXDUEL_TEST_DATA")
    if not folder:
        pytest.skip("JAXDUEL_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Most programs compile for far longer than they run, so only marked tests optimise them."""
    jax.config.update("jax_disable_most_optimizations", not item.get_closest_marker("optimised"))
    return (yield)


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would a test and its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def quick_child():
    """The variables under which another process compiles as an unmarked test does."""
    return {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


@pytest.fixture(scope="module")
def no_quick_programs():
    """For comparing bit for bit with another process, which compiles as users do."""
    jax.clear_caches()
