"""Reads the picture of a printed page. These modules need the `ocr` extra."""
