from tests.results.conftest import make_results  # noqa: F401
