"""The published methods, and the bounds to hold them against."""
