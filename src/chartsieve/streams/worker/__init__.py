"""The worker: Faust agents that feed ordered lanes, and what watches over them."""
