"""Checkpoint to bundle, and the runtime that runs a bundle."""
