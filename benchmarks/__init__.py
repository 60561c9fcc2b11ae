"""Each module's `measure` returns rows of (what, value, unit). `scripts/benchmark` runs them."""
