"""Trains the encoder's head. The sentences in this package are model-written and model-labelled."""
