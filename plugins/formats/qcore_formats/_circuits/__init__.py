"""Circuits as text."""
