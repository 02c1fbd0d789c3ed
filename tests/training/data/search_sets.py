"""PRW and CUHK-SYSU in miniature, laid out as their authors give them. The toy model understands their people."""

import numpy as np
from scipy.io import savemat

from tests import toy
from tests.training.data.drawing import save, write

LOOKS = {1: toy.ANN, 2: toy.BOB, 3: toy.CAT, 4: toy.DAN, -2: toy.EVE}
PRW_TRAIN = {"c1s1_000001": [1, 2, -2], "c2s1_000002": [2, 1]}
PRW_TEST = {"c1s2_000001": [3, 4], "c1s2_000002": [-2, 3], "c2s2_000003": [3], "c1s2_000004": [4, -2]}
SYSU_TRAIN = {"s1.jpg": [1, 2, -2], "s2.jpg": [2, 1]}
SYSU_TEST = {"s3.jpg": [3, 4], "s4.jpg": [-2, -2, 3], "s5.jpg": [4], "s6.jpg": [-2]}
SYSU_LISTS = {
    50: [(3, "s3.jpg", ["s4.jpg", "s6.jpg"]), (4, "s5.jpg", ["s3.jpg", "s6.jpg"])],
    100: [(3, "s3.jpg", ["s4.jpg", "s5.jpg", "s6.jpg"]), (4, "s5.jpg", ["s3.jpg", "s3.jpg", "s4.jpg"])],
}


def box(place):
    return toy.box_at(10 + 115 * place)


def sized(place):
    """The third one's right edge lies past what a byte holds."""
    x1, y1, x2, y2 = box(place)
    return np.array([[x1, y1, x2 - x1, y2 - y1]], np.uint8)


def draw_people(path, people):
    save(path, toy.scene(*((LOOKS[person], box(place)) for place, person in enumerate(people))), quality=95)


def save_mat(path, compressed=True, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, variables, do_compression=compressed)


def cells(values):
    column = np.empty((len(values), 1), object)
    for row, value in enumerate(values):
        column[row, 0] = value
    return column


def struct(fields, *rows):
    return np.array([list(rows)], [(field, object) for field in fields.split()])


def write_prw(folder):
    for split, frames in (("train", PRW_TRAIN), ("test", PRW_TEST)):
        save_mat(folder / f"frame_{split}.mat", **{f"img_index_{split}": cells(frames)})
        for number, (name, people) in enumerate(frames.items()):
            draw_people(folder / f"frames/{name}.jpg", people)
            rows = np.array([[person, *sized(place)[0]] for place, person in enumerate(people)], float)
            key = ("box_new", "anno_file", "anno_previous")[number % 3]
            save_mat(folder / f"annotations/{name}.jpg.mat", **{key: rows})
    lines = [f"{person} {' '.join(map(str, sized(place)[0]))} c1s2_000001\r\n" for place, person in enumerate((3, 4))]
    write(folder / "query_info.txt", "".join(lines))
    return folder


def entry(name, person):
    people = (SYSU_TRAIN | SYSU_TEST).get(name, [])
    return name, sized(people.index(person)) if person in people else np.zeros((0, 0)), 0


def write_lists(folder, size, lists, compressed=True):
    rows = [
        (
            struct("imname idlocate ishard idname", (*entry(own, person), f"p{person}")),
            struct("imname idlocate ishard", *(entry(name, person) for name in gallery)),
        )
        for person, own, gallery in lists
    ]
    variables = {"note": "comes first", f"TestG{size}": struct("Query Gallery", *rows)}
    save_mat(folder / f"annotation/test/train_test/TestG{size}.mat", compressed, **variables)


def write_people(folder, people):
    """`people` has each one's entries."""
    train = [struct("idname nAppear scene", ("p", len(own), struct("imname idlocate ishard", *own))) for own in people]
    save_mat(folder / "annotation/test/train_test/Train.mat", Train=cells(train))


def write_cuhk_sysu(folder):
    images = []
    for name, people in (SYSU_TRAIN | SYSU_TEST).items():
        draw_people(folder / "Image/SSM" / name, people)
        labels = [(sized(place), 0) for place in range(len(people))] + [(np.array([[5, 5, 0, 9]], np.uint8), 0)]
        images.append((name, len(labels), struct("idlocate ishard", *labels)))
    save_mat(folder / "annotation/Images.mat", Img=struct("imname nAppear box", *images))
    save_mat(folder / "annotation/pool.mat", pool=cells(SYSU_TEST))
    write_people(folder, [[entry(name, person) for name in SYSU_TRAIN] for person in (1, 2)])
    for size, lists in SYSU_LISTS.items():
        write_lists(folder, size, lists, compressed=size == 100)
    return folder


def listed(protocol):
    """Each search's gallery, and the scenes that hold its person."""
    return [(search.gallery.tolist(), [scene for scene, _ in search.targets]) for search in protocol.searches()]
