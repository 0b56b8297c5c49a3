"""Hands a study's means and spreads to its figure."""

import numpy as np
from matplotlib.figure import Figure

from jaxduel.plots import study as drawing
from jaxduel.results import statistics
from jaxduel.studies.panels import Panel, Regrets
from jaxduel.studies.study import Study


def draw(study: Study, regrets: Regrets) -> Figure:
    """The study's figure."""

    def curve(panel: Panel, runs: np.ndarray) -> drawing.Curve:
        by_x = list(map(statistics.counted, runs.T))
        mean, sd = (np.array(list(map(each, by_x))) for each in (statistics.mean, statistics.sd))
        return drawing.Curve(mean, sd, np.isinf(runs[:, panel.final_indices]))

    def chart(panel: Panel) -> drawing.Chart:
        curves = {name: curve(panel, runs) for name, runs in regrets[panel.label].items()}
        x = np.array(panel.x)
        return drawing.Chart(panel.label, panel.x_label, x, bool(panel.symbol), curves)

    return drawing.draw(list(map(chart, study.panels)), logx=study.logx, logy=study.logy)
