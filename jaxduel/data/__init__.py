"""Readers of preference data, which end in an environment."""

from jaxduel.data.readers.reading import read

__all__ = ["read"]
