"""The named settings, and the tuning, caching and workers that run them."""
