"""A sweep on disk: its manifest and its tile files. It needs no JAX."""
