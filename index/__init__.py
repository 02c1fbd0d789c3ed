"""Index a gallery, and search it for a person. `docs/python.md` describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from index.actors import Actor
    from index.answers import Appearance, Box, Card, Filters, Hit, Query, Sighting
    from index.backups import backup_index
    from index.builder import Progress, build_index
    from index.cases import Case
    from index.checking import Finding, verify_index
    from index.clips import write_clip
    from index.coverage import CameraCoverage, Coverage, Trouble
    from index.erasing import Receipt
    from index.expiry import expire_index
    from index.forgetting import forget
    from index.handover import preview, write_handover
    from index.pruning import Pruning, prune_index
    from index.queries import ChoosePersonError
    from index.reader import Index
    from index.repairing import repair_index
    from index.route import Route
    from index.status import Status
    from index.switching import Switch, switch_model
    from mos_model.errors import MosError

__all__ = [
    "Actor",
    "Appearance",
    "Box",
    "CameraCoverage",
    "Card",
    "Case",
    "ChoosePersonError",
    "Coverage",
    "Filters",
    "Finding",
    "Hit",
    "Index",
    "MosError",
    "Progress",
    "Pruning",
    "Query",
    "Receipt",
    "Route",
    "Sighting",
    "Status",
    "Switch",
    "Trouble",
    "backup_index",
    "build_index",
    "expire_index",
    "forget",
    "preview",
    "prune_index",
    "repair_index",
    "switch_model",
    "verify_index",
    "write_clip",
    "write_handover",
]
_MODULES = (
    "actors answers backups builder cases checking clips coverage erasing expiry forgetting handover pruning queries "
    "reader repairing route status switching"
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The API loads at its first use, so that training can read pictures where FAISS and PyAV are missing."""
        if name not in __all__:
            raise AttributeError(f"module 'index' has no attribute {name!r}")
        modules = (import_module(f"index.{module}") for module in _MODULES.split())
        return next(getattr(module, name) for module in modules if hasattr(module, name))
