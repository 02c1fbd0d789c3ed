"""A build's one writer: a commit for each picture or stretch, wherever it was worked on."""

import sqlite3
from dataclasses import replace
from pathlib import Path
from typing import Any

from index.barring import bar_content, barred_columns
from index.changes import Job, sampling_of
from index.erasures import erased_file, read_erasures
from index.gaps import damage, read_gaps
from index.indexer import file_row
from index.reports import Failure, Found, Report, Step, Unchanged, is_last
from index.rows import write_rows
from index.site import Site
from index.store import Store, announce, update_file


class Writer:
    """It is also the `Records` of an indexer on this machine."""

    def __init__(self, store: Store) -> None:
        self.store, self.reading = store, store.reading
        self.meta, self.site = store.meta(), Site.load(store.folder)
        self.gallery = Path(self.meta["gallery"])

    def enter(self, report: Report) -> Step:
        match report:
            case Found():
                return self._write(report)
            case Unchanged():
                return self._keep(report.job)
            case Failure():
                return self._skip(report)
        return report

    def _write(self, found: Found) -> Step:
        job = found.job
        with self.store.writing() as db:
            columns = found.columns | barred_columns(db, self.site, job.id, found.columns, grown=found.same)
            bar_content(db, columns["sha256"], read_erasures(columns["erased"]))
            accepted = write_rows(db, job.id, found.linked, found.from_s, columns, same_footage=found.same)
            erased = erased_file(file_row(db, job))
        step = replace(found.step, appearances=accepted)
        if not is_last(found):
            return step
        return replace(step, outcome=erased, problem=None) if erased else replace(step, outcome="indexed")

    def _keep(self, job: Job) -> Step:
        """The time first given to the file stands."""
        with self.store.writing() as db:
            update_file(db, job.id, waiting=False, problem=None)
            announce(db, rewritten=False)
            row = file_row(db, job)
        if erased := erased_file(row):
            return Step(job, 1, outcome=erased)
        return Step(job, 1, outcome="unchanged", problem=damage(read_gaps(row["gaps"])))

    def _skip(self, failure: Failure) -> Step:
        """Rows from an earlier, readable state stay."""
        job = failure.job
        with self.store.writing() as db:
            sampling = self._sampling_after_failure(job, file_row(db, job))
            update_file(db, job.id, waiting=failure.passing, problem=failure.problem, **sampling)
            announce(db, rewritten=False)
        return Step(job, 1, outcome="skipped", problem=failure.problem)

    def _sampling_after_failure(self, job: Job, row: sqlite3.Row) -> dict[str, Any]:
        """Note the options that were tried, so that the file waits for a change. Rows of other options are stale."""
        tried = sampling_of(self.meta, job.file.recording)
        return {} if row["sampling"] == tried else {"sampling": tried, "complete": False, "resume_s": 0}
