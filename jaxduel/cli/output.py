"""The files that a command leaves behind."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt

from jaxduel.cli.summaries import ignore_undefined_identification
from jaxduel.plots import style
from jaxduel.results.results import Results


def check_writable(paths: Iterable[Path], flag: str = "--out") -> None:
    """Makes the folders and tries each file, changing none, so that no finished run is lost."""
    for path in paths:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") if path.exists() else tempfile.TemporaryFile(dir=path.parent):
                pass
        except OSError as error:
            is_file = isinstance(error, FileExistsError)
            cause = f"{error.filename} is not a folder" if is_file else error.strerror
            raise ValueError(f"cannot write {path}: {cause}; choose another {flag}") from error


def figure_paths(folder: Path, suffixes: Sequence[str], *, with_identification: bool) -> list[Path]:
    names = ["regret", *(["identification"] if with_identification else [])]
    return [folder / f"{name}.{suffix}" for name in names for suffix in suffixes]


def write_figure(results: Results, paths: Sequence[Path]) -> None:
    """Each of `figure_paths` gets the figure that it names."""
    drawings: dict[str, Callable[[], object]]
    drawings = {
        "regret": results.plot,
        "identification": partial(results.plot_identification, logx=True),
    }
    with warnings.catch_warnings():
        ignore_undefined_identification()
        for name in dict.fromkeys(path.stem for path in paths):
            save_drawing(drawings[name], [path for path in paths if path.stem == name])


def save_drawing(draw: Callable[[], object], paths: Iterable[Path]) -> None:
    plt.switch_backend("agg")  # a command opens no window, and needs no display
    draw()
    figure = plt.gcf()
    for path in paths:
        style.save(figure, path)
    plt.close(figure)
