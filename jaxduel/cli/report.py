"""`jaxduel report`: the table of a stored sweep, finished or not. It imports no JAX."""

import argparse
from pathlib import Path

from jaxduel.cli import output
from jaxduel.results.results import Results, load
from jaxduel.store import manifest

HORIZON_FOLDER = "horizon-{}"

# More curves than these cannot be read in one figure; `Results.plot_parameter` suits a large grid.
_MOST_ENVS_DRAWN, _MOST_POLICIES_DRAWN = 12, 50


def execute(args: argparse.Namespace) -> int:
    files = {}
    for folder in stored_folders(args.folder) or [args.folder]:
        results, inner = load(folder), folder.relative_to(args.folder)
        files[results] = sweep_files(results, args.out / inner) if args.out else []
    return output.present(files, in_json=args.json, is_sweep=True)


def stored_folders(top: Path) -> list[Path]:
    """The folders that hold a sweep: `top`, and its folders by horizon, shortest first."""
    inner = sorted(top.glob(HORIZON_FOLDER.format("*")), key=lambda path: (len(path.name), path))
    return [folder for folder in (top, *inner) if (folder / manifest.NAME).exists()]


def sweep_files(results: Results, folder: Path) -> list[Path]:
    """Where the tables and the figures of a sweep go."""
    sizes = results.regret.sizes
    is_drawn = sizes["env"] <= _MOST_ENVS_DRAWN and sizes["policy"] <= _MOST_POLICIES_DRAWN
    figures = output.figure_paths(folder, ["png", "pdf"] * is_drawn, with_identification=True)
    return [folder / "summary.json", folder / "summary.csv", *figures]
