"""Saved folders, and the migrations of their older formats."""
