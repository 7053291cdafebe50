"""One folder per API: its request becomes a Conversation; replies, events and errors become its wire format."""
