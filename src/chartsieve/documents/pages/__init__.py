"""Reads pages: PDFs, scans and faxes. They cannot be edited safely, so only their text is published."""
