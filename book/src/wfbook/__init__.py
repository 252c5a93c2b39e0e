"""What only the book needs. `wfcore` is the library."""
