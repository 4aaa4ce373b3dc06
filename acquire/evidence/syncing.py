"""Getting growing files onto the disk itself about once a second, without anybody waiting for it."""

import errno
import os
import threading
import time

SYNC_EVERY_S = 1.0


class Syncer:
    def __init__(self) -> None:
        self._due_s = time.monotonic() + SYNC_EVERY_S
        self._thread: threading.Thread | None = None
        self._failure: OSError | None = None

    def sync_if_due(self, *descriptors: int) -> None:
        """Returns at once. Raises the OSError that an earlier sync met."""
        if self._failure:
            raise self._failure
        if time.monotonic() >= self._due_s and not (self._thread and self._thread.is_alive()):
            self._due_s = time.monotonic() + SYNC_EVERY_S
            # Copies, since the files may be closed before a slow disk has answered.
            self._thread = threading.Thread(target=self._sync, args=list(map(os.dup, descriptors)), daemon=True)
            self._thread.start()

    def _sync(self, *descriptors: int) -> None:
        for descriptor in descriptors:
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot.
                    self._failure = error
            finally:
                os.close(descriptor)
