"""The HTTP server and its API, and who may use them."""
