"""Compares a record with what is known of its patient: the chart, and the allergies that it states itself."""
