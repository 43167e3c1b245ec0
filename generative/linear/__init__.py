"""The linear family: one covariance matrix, which answers for any subset of the columns."""
