"""The Partial VAE."""
