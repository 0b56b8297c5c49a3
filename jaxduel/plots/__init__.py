"""Every figure. It needs no JAX."""
