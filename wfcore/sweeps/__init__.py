"""Arms, tuning, the cache and the workers."""
