"""One module per loss."""
