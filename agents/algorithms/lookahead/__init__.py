"""``lookahead``: one training for every budget and cost weight, and not greedy."""
