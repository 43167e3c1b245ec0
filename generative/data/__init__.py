"""Bins, rows, masks and interactions."""
