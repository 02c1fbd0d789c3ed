"""Slow, obvious versions of the arithmetic that several tests compare with."""


def area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared_area(a, b):
    return area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])


def overlap(a, b):
    return float(shared_area(a, b)) / float(area(a) + area(b) - shared_area(a, b))


def average_precision(entries):
    """Of (score, true) pairs, as scikit-learn defines it: each threshold's precision times its gain in recall."""
    positives = sum(true for _, true in entries)
    total = recalled = 0
    for threshold in sorted({score for score, _ in entries}, reverse=True) if positives else []:
        above = [true for score, true in entries if score >= threshold]
        total += (sum(above) - recalled) / positives * sum(above) / len(above)
        recalled = sum(above)
    return total


def query_scores(answers, asked):
    """The means over each answered query's (entries, present). In a tie, false entries rank first."""
    totals = {"mAP": 0, "top1": 0, "top5": 0, "top10": 0}
    for entries, present in answers:
        ranked = [true for _, true in sorted(entries, key=lambda entry: (-entry[0], entry[1]))]
        totals["mAP"] += average_precision(entries) * sum(ranked) / present / len(answers)
        for k in (1, 5, 10):
            totals[f"top{k}"] += any(ranked[:k]) / len(answers)
    return totals | {"queries": len(answers), "skipped": asked - len(answers)}
