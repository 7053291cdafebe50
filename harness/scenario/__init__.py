"""From a file to checked Scenarios, with line numbers. `harness.scenario.files.load` is the way in."""
