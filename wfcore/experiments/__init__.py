"""The book's named experiments, as data, and the checks of their stored results."""
