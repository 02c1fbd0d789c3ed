"""A toy model, and drawn footage that it understands. They run the real pipeline at almost no cost.

A person is an upright block with one colour on top and another below, on grey. The same person scores about 1, two
who share a top or a bottom about 0.5 (a possible hit), and others about 0 (a weak one). Where figures overlap, the
proposer boxes the part that shows, if that is still shaped like a person.

    model = write_bundle(tmp_path / "model")
    write_picture(gallery / "door/a.jpg", scene((ANN, box_at(40)), (BOB, box_at(200))))
    write_walks(gallery / "hall/2024-10-01_14-00-00.mp4", [Walk(ANN, 0, 3, 10, 250)], seconds=4)
    build_index(gallery, folder, model=model)
    Index(folder).search(crop(ANN))

`conftest.py` has the fixtures `toy_model`, `toy_site`, `own_site` and `new_site`; see `write_gallery` for the content.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from export.manifest import GRAPHS, Manifest
from index import Index, build_index
from mos_model.files import sha256
from mos_model.strangers import StrangerTail
from tests.footage import write_recording

WIDTH, HEIGHT, FPS = 320, 180, 6
GREY = 114
COLOURS = {
    "red": (230, 20, 20),
    "green": (20, 230, 20),
    "blue": (20, 20, 230),
    "yellow": (230, 230, 20),
    "cyan": (20, 230, 230),
    "magenta": (230, 20, 230),
    "grey": (GREY, GREY, GREY),
}


@dataclass(frozen=True)
class Person:
    """Two names from `COLOURS`. Opposites, such as blue and yellow, blend to grey and split the figure."""

    top: str
    bottom: str


ANN, BOB, CAT = Person("red", "blue"), Person("green", "yellow"), Person("blue", "red")
DAN, EVE = Person("yellow", "green"), Person("cyan", "cyan")
"""These five share no colour. EVE is not in the ready gallery."""
LOOKALIKE = Person("red", "magenta")
"""Has ANN's top."""
DUMMY = Person("magenta", "blue")
"""The proposer finds it, and the detection margin rejects it, as it does any magenta or grey top."""


def box_at(left, top=60, height=80):
    """A box of a person's shape."""
    return round(left), round(top), round(left) + round(0.4 * height), round(top) + height


def scene(*figures, size=(WIDTH, HEIGHT)):
    """RGB pixels with each (person, box) drawn, the later in front. A box may cross the scene's edge."""
    pixels = np.full((size[1], size[0], 3), GREY, np.uint8)
    for person, box in figures:
        x1, y1, x2, y2, waist = np.maximum([*box, (box[1] + box[3]) // 2], 0)
        pixels[y1:waist, x1:x2], pixels[waist:y2, x1:x2] = COLOURS[person.top], COLOURS[person.bottom]
    return pixels


def crop(person, height=80):
    """A query that is only this person, as RGB pixels."""
    box = box_at(0, 0, height)
    return scene((person, box), size=box[2:])


def write_picture(path, pixels):
    """In the format of the path's suffix. Returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=90)
    return path


@dataclass(frozen=True)
class Walk:
    """Seen from `start_s` until just before `end_s`, while the box's left edge goes from `from_x` to `to_x`."""

    person: Person
    start_s: float
    end_s: float
    from_x: float
    to_x: float
    top: int = 60
    height: int = 80

    def box(self, offset_s):
        share = (offset_s - self.start_s) / (self.end_s - self.start_s)
        return box_at(self.from_x + share * (self.to_x - self.from_x), self.top, self.height)


def walk_frames(walks, seconds, fps=FPS, size=(WIDTH, HEIGHT)):
    times = [number / fps for number in range(round(seconds * fps))]
    return [scene(*((w.person, w.box(t)) for w in walks if w.start_s <= t < w.end_s), size=size) for t in times]


def write_walks(path, walks, seconds, fps=FPS, size=(WIDTH, HEIGHT), **encoding):
    """A recording; `encoding` goes to `footage.write_recording`. Returns the path."""
    return write_recording(path, walk_frames(walks, seconds, fps, size), fps, **encoding)


ENTRANCE, LIFTS = "entrance/2024-10-01_14-00-00.mp4", "lifts/2024-10-01_14-10-00.mp4"
RECORDING_S = 6
WALKS = {
    ENTRANCE: [Walk(ANN, 0, 4, 10, 270, top=5), Walk(BOB, 1, 6, 270, 20, top=95)],
    LIFTS: [Walk(CAT, 0, 3, 20, 200, top=5), Walk(ANN, 2, 6, 270, 40, top=95), Walk(DUMMY, 0, 6, 280, 280, top=5)],
}
GROUP, ALONE, EMPTY = (f"entrance/2024-10-01_14-{minute}-00.jpg" for minute in ("05", "06", "07"))
STILLS = {
    GROUP: [(BOB, box_at(30)), (ANN, box_at(140)), (DAN, box_at(250))],
    ALONE: [(LOOKALIKE, box_at(100))],
    EMPTY: [],
}


def write_gallery(folder):
    """`WALKS` and `STILLS`: two cameras on 2024-10-01, five files, eight appearances and a rejected one.

    entrance  14:00:00  6 s of ANN and BOB
              14:05:00  a still of BOB, ANN and DAN, from left to right
              14:06:00  a still of LOOKALIKE
              14:07:00  an empty still
    lifts     14:10:00  6 s of CAT, ANN (from 2 s to the end) and a DUMMY
    """
    for path, walks in WALKS.items():
        write_walks(folder / path, walks, RECORDING_S)
    for path, figures in STILLS.items():
        write_picture(folder / path, scene(*figures))
    return folder


@dataclass(frozen=True)
class ToySite:
    """The folders of a gallery, its index and its model."""

    gallery: Path
    index: Path
    model: Path

    def build(self, **options):
        return build_index(self.gallery, self.index, **{"model": self.model, "device": "cpu"} | options)

    def open(self):
        return Index(self.index, device="cpu")


_HEADER = '<ir_version: 8, opset_import: ["": 17, "toy": 1]>'
_FUNCTION = '<domain: "toy", opset_import: ["": 17, "toy": 1]>'

# Seeds lie along the top of whatever is saturated. From each, the figure is measured across, down and across again.
_PROPOSER = f"""{_HEADER}
proposer (uint8[1, H, W, 3] pixels) => (float[1, N] confidences, float[1, N, 4] boxes)
<int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 four = {{4}}, float sure = {{0.9}},
 float vivid = {{170}}, float tinted = {{70}},
 int64[1] first = {{0}}, int64[1] second = {{1}}, int64[1] last = {{-1}}, int64[2] origin = {{0, 0}},
 int64[2] far = {{99999, 99999}}, int64[2] both = {{0, 1}}, int64[2] steps = {{4, 4}},
 int64[4] new_row = {{1, 0, 0, 0}}, int64[2, 1] spare_seed = {{0, 0}}>
{{
    picture = Squeeze(pixels, first)
    coarse = Slice(picture, origin, far, both, steps)
    lit = toy.Saturated(coarse, vivid)
    lit_number = Cast<to = 7>(lit)
    lowered = Pad(lit_number, new_row)
    above = Slice(lowered, first, last, first)
    tops = Greater(lit_number, above)
    cells = NonZero(tops)
    some_cells = Concat<axis = 1>(cells, spare_seed)
    seeds = Mul(some_cells, four)
    seed_y = Gather(seeds, zero)
    seed_x = Gather(seeds, one)
    left, right = toy.Across(picture, seed_y, seed_x)
    twice_x = Add(left, right)
    x = Div(twice_x, two)
    strips = Gather<axis = 1>(picture, x)
    columns = Transpose<perm = [1, 0, 2]>(strips)
    inside = toy.Saturated(columns, tinted)
    y1, y2 = toy.Run(inside, seed_y)
    height = Sub(y2, y1)
    quarter = Div(height, four)
    chest = Add(y1, quarter)
    safe_chest = Max(chest, seed_y)
    x1, x2 = toy.Across(picture, safe_chest, x)
    width = Sub(x2, x1)
    tallest = Mul(width, four)
    upright = Greater(height, width)
    stout = Less(height, tallest)
    shaped = And(upright, stout)
    shaped_number = Cast<to = 1>(shaped)
    scores = Mul(shaped_number, sure)
    confidences = Unsqueeze(scores, first)
    edges = SequenceConstruct(x1, y1, x2, y2)
    stacked = ConcatFromSequence<axis = 1, new_axis = 1>(edges)
    found = Cast<to = 1>(stacked)
    boxes = Unsqueeze(found, first)
}}
{_FUNCTION} Saturated (pixels, least) => (lit)
{{
    colours = Cast<to = 1>(pixels)
    red, green, blue = Split<axis = 2>(colours)
    high = Max(red, green, blue)
    low = Min(red, green, blue)
    spread = Sub(high, low)
    enough = Greater(spread, least)
    channel = Constant<value_ints = [2]>()
    lit = Squeeze(enough, channel)
}}
{_FUNCTION} Across (picture, y, x) => (start, end)
{{
    most = Constant<value_float = 70.0>()
    second = Constant<value_ints = [1]>()
    lines = Gather(picture, y)
    rows = Cast<to = 1>(lines)
    at = Unsqueeze(x, second)
    colour = GatherND<batch_dims = 1>(rows, at)
    colours = Unsqueeze(colour, second)
    difference = Sub(rows, colours)
    size = Abs(difference)
    distance = ReduceMax<axes = [2], keepdims = 0>(size)
    alike = Less(distance, most)
    start, end = toy.Run(alike, x)
}}
{_FUNCTION} Run (inside, seed) => (start, end)
{{
    zero = Constant<value_int = 0>()
    one = Constant<value_int = 1>()
    second = Constant<value_ints = [1]>()
    shape = Shape(inside)
    length = Gather(shape, one)
    places = Range(zero, length, one)
    nexts = Add(places, one)
    at = Unsqueeze(seed, second)
    outside = Not(inside)
    earlier = Less(places, at)
    later = GreaterOrEqual(places, at)
    before = And(outside, earlier)
    after = And(outside, later)
    starts = Where(before, nexts, zero)
    ends = Where(after, places, length)
    start = ReduceMax<axes = [1], keepdims = 0>(starts)
    end = ReduceMin<axes = [1], keepdims = 0>(ends)
}}
"""

_PALETTE = ", ".join(str(float(value)) for colour in COLOURS.values() for value in colour)

# The vector holds, for the top and for the bottom, how near the middle of that half is to each of `COLOURS`.
_EMBEDDER = f"""{_HEADER}
embedder (uint8[N, 16, 8, 3] pixels) => (float[N, 14] vectors, float[N] margins)
<float[7, 3] palette = {{{_PALETTE}}}, float sharpness = {{-0.025}}, int64[2] flat = {{-1, 14}},
 int64[5] halves = {{-1, 2, 8, 8, 3}}, int64[2] low = {{2, 2}}, int64[2] high = {{6, 6}}, int64[2] plane = {{2, 3}},
 int64[1] third = {{2}}, float[14] verdicts = {{1, 1, 1, 1, 1, -1, -1, 0, 0, 0, 0, 0, 0, 0}}>
{{
    colours = Cast<to = 1>(pixels)
    parts = Reshape(colours, halves)
    middles = Slice(parts, low, high, plane)
    mean = ReduceMean<axes = [2, 3], keepdims = 0>(middles)
    means = Unsqueeze(mean, third)
    differences = Sub(means, palette)
    distances = ReduceL2<axes = [3], keepdims = 0>(differences)
    logits = Mul(distances, sharpness)
    shares = Softmax(logits)
    joined = Reshape(shares, flat)
    vectors = LpNormalization(joined)
    margins = MatMul(joined, verdicts)
}}
"""


def write_bundle(folder, fingerprint="toy"):
    """A bundle for `model=` and `--model`. With another fingerprint it counts as another model. Returns the folder."""
    folder.mkdir(parents=True)
    for graph, text in zip(GRAPHS, (_PROPOSER, _EMBEDDER), strict=True):
        onnx.save(onnx.parser.parse_model(text), folder / f"{graph}.onnx")
    Manifest(
        runtime="onnx",
        fingerprint=fingerprint,
        preset="compact",
        domain="toy",
        routes={},
        crop_height=16,
        crop_width=8,
        dimensions=14,
        window=320,
        strangers=StrangerTail(start=0.5, spread=0.15),
        sha256={graph: sha256(folder / f"{graph}.onnx") for graph in GRAPHS},
    ).write(folder)
    return folder
