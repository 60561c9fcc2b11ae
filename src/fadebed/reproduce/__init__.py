"""The two papers' results, computed again. Each module has `reproduce(out, quick)`."""
