"""What is needed to try chartsieve on one machine: a local broker, and the demo."""
