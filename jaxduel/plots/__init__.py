"""Every figure. It needs no JAX.

`Results` inherits its `plot` methods from `curves`, `grids` and `timeline`. So that loading results
stays quick, those modules and what they import use matplotlib only inside their functions.
"""
