"""What the three services share about gRPC."""
