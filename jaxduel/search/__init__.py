"""Searches over settings: grids and tuning."""
