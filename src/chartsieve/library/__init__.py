"""What the public classes in `chartsieve.sieve` need to stand between a calling program and the engine."""
