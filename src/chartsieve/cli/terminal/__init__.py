"""What the commands share of the terminal: showing results, and being told to stop."""
