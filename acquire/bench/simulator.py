"""Serving a whole simulated rack on a pseudo-terminal, for any client."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from acquire.bench.wiring import simulated_rack, simulation_seed
from acquire.errors import BadInput
from acquire.plan.rack import find_rack
from acquire.plan.station import Station
from acquire.plan.station_file import read_rack
from acquire.processes import ask_for_realtime
from acquire.session.host.signals import Interrupts
from acquire.sim.adapter import Delivery
from acquire.sim.terminal import PtyServer


def serve_rack(
    folder: Path | None,
    inject: Sequence[str],
    interrupts: Interrupts,
    when_ready: Callable[[str, list[Station]], None],
    *,
    generation: str,
    factory: bool,
    power_dist: bool,
    log: Path | None,
) -> None:
    """Return on a signal, or when the adapter is unplugged by an injection."""
    rack = find_rack(folder)
    stations, problems = read_rack(rack)
    if problems or not stations:
        raise BadInput("\n".join(problems) or f"{rack.folder} holds no can<N>.toml. Check --stations.")
    adapter = simulated_rack(
        list(stations.values()),
        inject,
        simulation_seed(),
        factory=factory,
        generation=generation,
        accepts_checksums=True,
        power_dist=power_dist,
    )
    with contextlib.ExitStack() as stack:
        if log:
            try:
                file = stack.enter_context(log.open("a", buffering=1))
            except OSError as error:
                raise BadInput(f"--log {log} cannot be written: {error.strerror}. Choose another file.") from error

            def note(delivery: Delivery) -> None:
                file.write(json.dumps(delivery._asdict() | {"payload": delivery.payload.hex()}) + "\n")

            adapter.on_delivery = note
        server = stack.enter_context(contextlib.closing(PtyServer(adapter)))
        when_ready(server.path, list(stations.values()))
        ask_for_realtime()
        server.serve(interrupts.descriptor)
