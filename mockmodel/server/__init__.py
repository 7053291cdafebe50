"""The HTTP side of the mock: routing, scopes, the journal, the control API and the socket."""
