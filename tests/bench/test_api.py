import json
import signal
import subprocess
import sys
import threading

import pytest

import acquire
import acquire.plan

QUICK = {"can_id": 14, "dry_run": True, "fast": True, "freq_hz": 4, "cycles": 1}


def test_a_run_returns_its_evidence_prints_nothing_and_restores_the_handlers(capsys):
    def mine(*_):
        pass

    before = signal.signal(signal.SIGTERM, mine)
    try:
        (path,) = acquire.run("sine", **QUICK)
        assert signal.getsignal(signal.SIGTERM) is mine
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert signal.set_wakeup_fd(-1) == -1
    finally:
        signal.signal(signal.SIGTERM, before)
    assert json.loads(path.read_text())["status"] == "complete"
    assert capsys.readouterr() == ("", "")


def test_an_abort_raises_and_names_the_evidence():
    with pytest.raises(acquire.Aborted) as raised:
        acquire.run("sine", inject="fault:33@0.2", **QUICK)
    assert (raised.value.exit_code, [path.name for path in raised.value.runs]) == (4, ["can14_sine.json"])


@pytest.mark.parametrize(
    "bad", [{"cap_nm": float("nan")}, {"cap_nm": True}, {"freq": 1}, {"can_id": None}, {"fast": "no"}]
)
def test_options_are_validated_as_on_the_command_line(bad):
    with pytest.raises(acquire.BadInput):
        acquire.run("sine", **QUICK | bad)


def test_it_runs_in_a_thread():
    paths = []
    thread = threading.Thread(target=lambda: paths.extend(acquire.run("sine", **QUICK)))
    thread.start()
    thread.join()
    assert len(paths) == 1


@pytest.mark.parametrize("package", [acquire, acquire.plan])
def test_every_public_name_loads(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert not hasattr(package, "nonsense")


def test_a_child_of_the_suite_ignores_no_signal_that_a_shell_or_nohup_had_the_suite_ignore():
    script = "import signal as s; print(s.SIG_IGN in map(s.getsignal, (s.SIGINT, s.SIGQUIT, s.SIGHUP)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
