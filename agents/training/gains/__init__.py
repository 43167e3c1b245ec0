"""Training the network of gains that ``lookahead``, ``dime`` and ``dqn`` share."""
