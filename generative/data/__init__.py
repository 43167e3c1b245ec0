"""Columns, bins, rows and masks."""
