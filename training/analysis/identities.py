"""How identity vectors group by person (the supplement's Figure 4). Vectors are (n, dimensions), of unit length."""

import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

PERPLEXITY = 30


def lay_out(vectors: np.ndarray, seed: int) -> np.ndarray:
    """(n, 2) points, by t-SNE (van der Maaten and Hinton 2008)."""
    perplexity = min(PERPLEXITY, (len(vectors) - 1) / 3)
    return TSNE(perplexity=perplexity, metric="cosine", init="random", random_state=seed).fit_transform(vectors)


def separation(vectors: np.ndarray, people: np.ndarray) -> float:
    """The mean silhouette by cosine, from −1 to 1. Unlike distances in the plot, it can be compared between models."""
    return float(silhouette_score(vectors, people, metric="cosine"))
