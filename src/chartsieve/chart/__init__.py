"""What attested sources have said of each patient."""
