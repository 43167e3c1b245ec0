"""Training the network of gains that ``lookahead`` and ``dqn`` share."""
