"""Writing the segments that a large index lacks."""

from datetime import UTC

from export.manifest import Manifest
from index import segments
from index.catalogue import Catalogue
from index.models import kept_copy
from index.site import Site
from index.store import Store, announce, get_meta


def pack(store: Store) -> None:
    """Next to free if it lacks none. What another writer overtakes meanwhile is left for the next call."""
    with store.reading() as db:
        missing, meta = [number for number, stamp in segments.stamps(db).items() if stamp is None], get_meta(db)
        if not (missing and (model := kept_copy(store.folder, meta, "fingerprint"))):
            return
        catalogue = Catalogue(Manifest.read(model), "cpu")
        catalogue.catch_up(db, meta, Site(UTC))
    for number in missing:
        with store.reading() as db:
            if (before := get_meta(db))["fingerprint"] != meta["fingerprint"]:
                return
            rows, vectors = segments.read_unstored(db, number, catalogue.manifest.dimensions)
        codes = catalogue.encode(rows, vectors)
        with store.writing() as db:
            if get_meta(db)["rewrites"] == before["rewrites"]:
                segments.store_segment(db, number, rows, codes)
    with store.writing() as db:
        announce(db, rewritten=False)
