"""The paper's numbers, our verdicts, and the chapters' tables and figures."""
