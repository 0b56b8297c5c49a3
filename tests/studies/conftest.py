import pytest

from jaxduel.studies import study

LINEAR = 'name = "linear", dim = 3, fixed_arms = true, grid.n_arms = [4, 8, 16]'
BASE = {
    "horizon": "20",
    "n_seeds": "3",
    "x": '"n_arms"',
    "x_symbol": '"K"',
    "envs": f'[{{ label = "P", {LINEAR} }}, {{ label = "Q", theta_norm = 3, {LINEAR} }}]',
    "policies": '[{ name = "rucb", label = "A" }, { name = "uniform", label = "B" }]',
}


@pytest.fixture
def write_study(tmp_path):
    """A small study's file. Keywords replace its lines, or with None remove them."""

    def write(claim=None, name="mine", **lines):
        claims = {"claims": f'[{{ says = "So", {claim} }}]'} if claim else {}
        path = tmp_path / f"{name}.toml"
        text = "\n".join(f"{k} = {v}" for k, v in (BASE | claims | lines).items() if v is not None)
        path.write_text(text, "utf-8")
        return path

    return write


@pytest.fixture
def load_study(write_study):
    return lambda claim=None, **lines: study.load(write_study(claim, **lines))
