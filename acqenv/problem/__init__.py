"""What is to be solved: the task, its encoding, its prices and its objective."""
