"""Reads Word files, which are published as their checked text."""
