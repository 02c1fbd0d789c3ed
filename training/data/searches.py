"""Who is sought in which scenes, for the sets whose galleries follow a rule and are not listed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from mos_model import boxes
from training.data.records import UNKNOWN, Crop, Cutout, DataSet, Scene, SceneProtocol, SceneTest, Search
from training.data.scene_labels import cut_out

SCENE_EVERY_S = 0.5
QUERIES_PER_PERSON = 4
NEAR_QUERY_S = 2.0
"""In a sequence, scenes this close to a query's own are near duplicates of it, and are not searched."""
SMALLEST_QUERY = 40


def searches(
    scenes: Sequence[Scene], queries: Sequence[Crop], searched: Callable[[int], np.ndarray] | None = None
) -> Iterator[Search]:
    """`searched` gives a mask of the scenes, from the number of the query's own. That one is never searched."""
    holding = defaultdict(list)
    for number, scene in enumerate(scenes):
        for person in set(scene.people.tolist()) - {UNKNOWN}:
            holding[person].append((number, scene.boxes[scene.people == person]))
    numbers = {id(scene.source): number for number, scene in enumerate(scenes)}  # two frames may be equal bytes
    for query in queries:
        assert isinstance(query.source, Cutout)
        own = numbers[id(query.source.scene)]
        mask = (np.arange(len(scenes)) != own) & (searched(own) if searched else True)
        yield Search(np.flatnonzero(mask), [target for target in holding[query.person] if mask[target[0]]])


def scene_test(data: DataSet) -> SceneTest:
    """The set's own test split, or else queries drawn from all its scenes."""
    return data.test or drawn_test(data.scenes)


def drawn_test(scenes: Sequence[Scene]) -> SceneTest:
    """For scenes that come with no queries: labelled boxes of each person, spread evenly over their time in view."""
    scenes = _thinned(scenes)
    times = np.array([np.nan if scene.time is None else scene.time for scene in scenes])

    def apart(own: int) -> np.ndarray:
        return ~(np.abs(times - times[own]) < NEAR_QUERY_S)

    seen = defaultdict(list)
    for number, scene in enumerate(scenes):
        for person, box in zip(scene.people.tolist(), scene.boxes, strict=True):
            if person != UNKNOWN and boxes.sizes(box)[1] >= SMALLEST_QUERY:
                seen[person].append((number, box))
    queries = []
    for person, places in seen.items():
        for pick in np.unique(np.linspace(0, len(places) - 1, QUERIES_PER_PERSON).round().astype(int)):
            number, box = places[pick]
            if apart(number).any():
                queries.append(cut_out(scenes[number], box, person))
    return SceneTest(scenes, queries, [SceneProtocol("", partial(searches, scenes, queries, apart))])


def _thinned(scenes: Sequence[Scene]) -> list[Scene]:
    """A sequence's frames are much alike, so only the first of each `SCENE_EVERY_S` is scored."""
    firsts: dict[float, Scene] = {}
    for number, scene in enumerate(scenes):
        firsts.setdefault(number if scene.time is None else scene.time // SCENE_EVERY_S, scene)
    return list(firsts.values())
