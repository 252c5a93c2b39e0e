"""The benchmark, and each method's time and memory."""
