"""The small networks of 1989 to 2002. Every tensor's first dimension runs over the seeds."""
