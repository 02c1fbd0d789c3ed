"""Scores, as fractions from 0 to 1. They see predictions and labels, and never a model."""
