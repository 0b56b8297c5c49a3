"""Every figure. It needs no JAX.

`Results` inherits its `plot` methods from here. So that loading results stays quick, the modules
below import matplotlib only inside their functions.
"""

from jaxduel.plots.curves import CurvePlots
from jaxduel.plots.grids import GridPlots
from jaxduel.plots.timeline import TimelinePlot


class Plots(CurvePlots, GridPlots, TimelinePlot):
    """All the plots of a `Results`."""
