"""The client: one D2D pair, or any other device that trains."""
