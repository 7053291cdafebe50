"""One module per `mockmodel` command. Each parses arguments and calls the library."""
