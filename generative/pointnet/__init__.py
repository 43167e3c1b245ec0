"""The PointNet predictor."""
