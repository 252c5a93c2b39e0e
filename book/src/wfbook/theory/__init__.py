"""The paper's convergence proof in SymPy: what holds, what fails, and what is true instead."""
