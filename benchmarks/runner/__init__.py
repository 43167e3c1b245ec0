"""Run tasks x agents x seeds x budgets or cost weights, and compare the results."""
