"""One module per subcommand. Each only parses arguments and calls the library."""
