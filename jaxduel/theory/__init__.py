"""What the papers prove: constants, regret bounds, measures of change and a reduction.

A `spec` is the problem, from `env.spec(horizon)`. Each bound and rate returns a curve: a function
from an array of rounds t to its value at horizon t, or NaN where the theorem does not apply.

The functions of `switches` or `variation` are from the poster of Kleine Buening and Saha (2023),
which gives no constants and hides logarithms. SST is strong stochastic transitivity, and STI the
stochastic triangle inequality.
"""

import lazy_loader

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
