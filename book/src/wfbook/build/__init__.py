"""Notebook parameters, the published record and the book. Only this package knows Jupyter."""
