"""The parts of `make mutants`. See docs/testing.md."""
