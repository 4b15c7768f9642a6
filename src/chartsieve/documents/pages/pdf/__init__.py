"""Reads a PDF by where its characters are, and by what shows when it is drawn."""
