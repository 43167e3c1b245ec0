"""One episode: its rules, steps and rewards, and playing a policy over many rows."""
