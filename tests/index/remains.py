"""Looking for the bytes of what was erased."""

from export.cache import cache_folder
from index.store import Store
from mos_model.files import config_folder

PIECE = 24


def pieces_of(folder, where="1", *values):
    """Of the appearances chosen: each vector, and pieces of each crop, which may be split over pages.

    Toy figures are so plain that some are equal. What another appearance holds too is left out.
    """
    rows = "SELECT vector, jpeg FROM appearances a JOIN crops ON appearance = a.id JOIN files f ON f.id = file WHERE"
    with Store(folder).reading() as db:
        chosen = db.execute(f"{rows} {where}", values).fetchall()
        others = b"".join(blob for row in db.execute(f"{rows} NOT ({where})", values) for blob in row)
    vectors = {vector for vector, _ in chosen if vector not in others}
    scans = [jpeg[jpeg.index(b"\xff\xda") + 14 :] for _, jpeg in chosen]
    cut = {scan[start : start + PIECE] for scan in scans for start in range(0, len(scan) - PIECE, PIECE)}
    crops = {piece for piece in cut if piece not in others}
    assert vectors
    assert crops
    return vectors | crops


def remains(pieces, *folders):
    """The names of the files, here and in the user's cache and settings, that hold any of the pieces."""
    files = [path for folder in (*folders, cache_folder(), config_folder()) for path in folder.rglob("*")]
    contents = {path: path.read_bytes() for path in files if path.is_file() and path.suffix != ".onnx"}
    return sorted(path.name for path, content in contents.items() if any(piece in content for piece in pieces))
