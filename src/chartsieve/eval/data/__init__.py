"""Reads the public data sets into cases."""
