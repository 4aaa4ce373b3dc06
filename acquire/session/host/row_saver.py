"""Moving rows from the ring to the journal, and from there into evidence."""

import contextlib

import numpy as np

from acquire.evidence.rows import ROW_DTYPE, Rows
from acquire.evidence.syncing import Syncer
from acquire.evidence.writer import RunWriter
from acquire.safety.abort import Abort
from acquire.session.axis import Ending
from acquire.session.host.ring import Ring

SAVE_EVERY_S = 0.02


class RowSaver:
    def __init__(self, ring: Ring, writer: RunWriter) -> None:
        self._ring = ring
        self.writer = writer
        self._syncer = Syncer()

    def save(self) -> None:
        saved, written = self._ring.saved, self._ring.written
        try:
            self.writer.journal.write(saved, self._ring.read(saved, written))
            self._ring.saved = written
            self._syncer.sync_if_due(self.writer.journal.open())
        except OSError as error:
            raise Abort("storage", f"{self.writer.files.folder} cannot be written: {error.strerror}") from error

    def finish(self, ending: Ending, *, realtime_priority: bool) -> None:
        self.writer.finish(
            self._all_rows(),
            ending.abort,
            stop_confirmed=ending.stop_confirmed,
            fault_at_stop=ending.fault_at_stop,
            driver_faults_at_stop=ending.driver_faults,
            events=ending.events,
            winding=ending.winding.as_json(),
            realtime_priority=realtime_priority,
        )

    def _all_rows(self) -> Rows:
        with contextlib.suppress(Abort):
            self.save()
        saved, written = self._ring.saved, self._ring.written
        on_disk = self.writer.journal.rows()[:saved]
        if saved == written:
            return on_disk
        return np.concatenate([on_disk, np.frombuffer(self._ring.read(saved, written), ROW_DTYPE)])
