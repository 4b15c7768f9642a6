"""Turns a run's trials into figures, tables, charts and a page."""
