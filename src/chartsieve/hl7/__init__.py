"""Finds the text, the results and the patients in an HL7 v2 message."""
