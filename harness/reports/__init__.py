"""Results, written for the terminal, for CI and for the browser."""
