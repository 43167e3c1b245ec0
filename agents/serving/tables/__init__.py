"""Answers for whole tables."""
