"""Plans a run, replays its trials through the worker, and stores their results."""
