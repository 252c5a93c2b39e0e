"""Results, their metrics and intervals, and their stored form. Nothing here imports torch."""
