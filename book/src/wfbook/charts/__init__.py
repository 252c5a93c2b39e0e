"""The kinds of figure that the book uses. Each is drawn from one table, which a reader can have."""
