"""The one training loop, and the ways in which its step can run."""
