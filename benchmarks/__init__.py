"""Times mockmodel and the harness beside their peers. See docs/speed.md."""
