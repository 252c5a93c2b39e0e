"""Metrics, intervals, tables and figures. Data frames come in; torch is never imported."""
