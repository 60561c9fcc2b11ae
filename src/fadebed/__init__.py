"""A testbed for federated learning over a fading radio cell."""
