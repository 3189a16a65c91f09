"""Black-box benchmarks of real servers. `scripts/bench` runs them."""
