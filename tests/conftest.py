import compileall
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import acquire
from acquire.bus import adapters
from acquire.camera import holders
from acquire.shipped import shipped

pytest.register_assert_rewrite("tests.support")

from tests.support.bench import Bench  # noqa: E402
from tests.support.camera import require_libraries  # noqa: E402
from tests.support.few_terms import fitting_few_terms  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests in real time mostly wait."""
    return min(6, len(os.sched_getaffinity(0)) + 1)


def pytest_configure():
    """A script's `&` starts us with SIGINT and SIGQUIT ignored, and `nohup` with SIGHUP. Children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            # Unlike ignoring, a handler is not passed on to a new program, and the suite still outlives its terminal.
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    for item in (item for item in items if item.get_closest_marker("slow")):
        item.add_marker(pytest.mark.timeout(1200))


def pytest_sessionstart():
    """Hundreds of child processes would each compile the package, since they may not write bytecode."""
    compileall.compile_dir(Path(acquire.__file__).parent, quiet=2)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees a real adapter, the developer's stations, or another test's files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(adapters.list_ports, "comports", list)
    monkeypatch.setattr(holders, "SYS", tmp_path / "sys")
    monkeypatch.setenv("ACQUIRE_SIM_SEED", "1")
    monkeypatch.setenv("ACQUIRE_STATIONS", str(shipped("stations")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "ACQUIRE_DEBUG", "GITHUB_ACTIONS"):
        if name in os.environ:
            monkeypatch.delenv(name)


@pytest.fixture
def few_terms():
    require_libraries("mujoco, numba, scipy")
    with fitting_few_terms():
        yield


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    return Bench(tmp_path, monkeypatch, capsys)
