"""Readers of labelled data, and the batches drawn from it."""
