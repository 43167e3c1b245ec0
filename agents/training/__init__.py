"""What the agents share while they train."""
