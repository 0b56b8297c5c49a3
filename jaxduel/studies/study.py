"""Finds study files, and reads one as a sweep with panels and claims."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxduel.config.sweep_file import Sweep, get, get_list, inside, read_sweep
from jaxduel.core import checks
from jaxduel.core.messages import check_choice
from jaxduel.studies.claims import Claim, read_claim
from jaxduel.studies.panels import Panel, read_panels


class Study(NamedTuple):
    name: str  # the file's, without .toml
    title: str
    sweep: Sweep
    panels: list[Panel]
    claims: list[Claim]
    logx: bool
    logy: bool


def shipped() -> dict[str, list[Path]]:
    """Our files by name. The part of a name before its first dash names all of that paper."""
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    papers: dict[str, list[Path]] = {}
    for path in paths:
        papers.setdefault(path.stem.partition("-")[0], []).append(path)
    return {path.stem: [path] for path in paths} | papers


def find(names: Sequence[str]) -> list[Path]:
    """The files that these names and paths stand for, once each. No names stand for all of ours."""
    ours, paths = shipped(), []
    for name in names or ours:
        if name.lower() in ours:
            paths += ours[name.lower()]
        elif Path(name).is_file() or Path(name).suffix.lower() == ".toml":
            paths.append(Path(name))
        else:
            check_choice("study", name, ours)
    paths = list({path.resolve(): path for path in paths}.values())
    stems = [path.stem.lower() for path in paths]
    for path, stem in zip(paths, stems, strict=True):
        if stems.count(stem) > 1:
            raise ValueError(f"two studies are named {path.stem!r}, and would share their figures")
    return paths


def load(path: Path, *, n_seeds: int | None = None) -> Study:
    """Reads, checks and builds everything, and runs nothing. `n_seeds` overrides the file's."""
    sweep = read_sweep(path)
    if n_seeds is not None:
        sweep.options["n_seeds"] = n_seeds
    with inside(path):
        checks.check_integer("n_seeds", sweep.options["n_seeds"], at_least=2)
        panels, claims = read_panels(sweep), []
        logx, logy = (get(sweep.study, key, bool, False) for key in ("logx", "logy"))
        if logx and (least := min(panel.x[0] for panel in panels)) <= 0:
            raise ValueError(f"logx needs swept values above 0, got {least}")
        for number, table in enumerate(get_list(sweep.study, "claims", dict, []), 1):
            with inside(f"claim {number}"):
                claims.append(read_claim(table, panels))
        title = get(sweep.study, "title", str, path.stem)
    return Study(path.stem, title, sweep, panels, claims, logx, logy)
