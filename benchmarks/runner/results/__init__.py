"""Comparisons, tables and figures from finished runs."""
