"""Dask executor."""
