"""Results, their statistics and their tables. It needs no JAX."""
