"""What the benchmark plants in a record, or says to a decider, to mislead it."""
