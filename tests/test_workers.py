"""Work that is shared between processes, when one of them gets a signal."""

import os
import signal

import pytest

from acquire import workers
from acquire.errors import AcquireError


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)


def test_a_worker_leaves_ctrl_c_to_its_parent():
    assert list(workers.in_parallel(lambda number: os.kill(os.getpid(), signal.SIGINT) or number, [1, 2])) == [1, 2]


def test_a_killed_worker_is_named_with_what_to_do():
    with pytest.raises(AcquireError, match=r"was killed.*Run it again"):
        list(workers.in_parallel(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1, 2]))
