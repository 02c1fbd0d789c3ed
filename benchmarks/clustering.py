"""The time and the memory that clustering takes, on made-up people whose vectors overlap."""

import argparse
import sys
import time

import torch
import torch.nn.functional as F
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Figures, peak_megabytes, report
from mos_model.command import positive_int
from training.clustering import EPS, EPS_GAP, NOISE, reliable_clusters
from training.jaccard import jaccard_similarities

WIDTH, EACH, SPREAD, MOST_MEGABYTES = 256, 25, 1.5, 4000


def measure(count: int) -> Figures:
    torch.manual_seed(0)
    centres = torch.randn(max(count // EACH, 1), WIDTH)
    people = torch.randint(len(centres), (count,))
    vectors = F.normalize(centres[people] + SPREAD * torch.randn(count, WIDTH))
    started = time.process_time()
    labels, _ = reliable_clusters(jaccard_similarities(vectors, farthest=EPS + EPS_GAP))
    megabytes, kept = peak_megabytes(), labels != NOISE
    return {
        "vectors": count,
        "core_s": round(time.process_time() - started, 1),
        "megabytes": megabytes,
        "people": len(people.unique()),
        "clusters": int(labels.max()) + 1,
        "outliers": int((~kept).sum()),
        "rand_index": round(adjusted_rand_score(people.numpy()[kept], labels[kept]), 3),
        "failures": [f"Clustering took {megabytes} MB."] * (megabytes > MOST_MEGABYTES),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clustering", description=__doc__)
    parser.add_argument("--vectors", type=positive_int, default=50_000, metavar="N")
    args = parser.parse_args()
    return report(lambda _: measure(args.vectors))


if __name__ == "__main__":
    sys.exit(main())
