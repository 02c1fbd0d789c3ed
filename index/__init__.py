"""Index a gallery, and search it for a person. `docs/python.md` describes this API."""

from index.answers import Appearance, Box, Card, Filters, Hit, Query, Sighting
from index.builder import Progress, build_index
from index.cases import Case
from index.clips import write_clip
from index.coverage import CameraCoverage, Coverage, Trouble
from index.handover import preview, write_handover
from index.queries import ChoosePersonError
from index.reader import Index
from index.route import Route
from index.status import Status
from mos_model.errors import MosError

__all__ = [
    "Appearance",
    "Box",
    "CameraCoverage",
    "Card",
    "Case",
    "ChoosePersonError",
    "Coverage",
    "Filters",
    "Hit",
    "Index",
    "MosError",
    "Progress",
    "Query",
    "Route",
    "Sighting",
    "Status",
    "Trouble",
    "build_index",
    "preview",
    "write_clip",
    "write_handover",
]
