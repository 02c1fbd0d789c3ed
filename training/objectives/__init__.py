"""What the loop trains: each objective draws its own batches and returns named losses."""
