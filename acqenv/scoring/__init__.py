"""Metrics, intervals, and scoring a policy on real rows."""
