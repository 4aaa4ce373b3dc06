"""The frequency response from command to motion, out of a chirp."""

import itertools
from typing import NamedTuple

import numpy as np

from acquire.evidence.run import Run, segment_rows
from acquire.plan.tape import Floats

_BANDS_PER_OCTAVE = 6


class Response(NamedTuple):
    freq_hz: Floats
    gain_db: Floats
    phase_deg: Floats


def frequency_response(run: Run, position_rad: Floats | None = None) -> Response:
    """Over the frequencies that were played, each band's cross-spectrum over the command's power.

    A twin's `position_rad`, row for row, takes the place of the run's own.
    """
    rows = segment_rows(run, "chirp").get("chirp", np.zeros(0, np.intp))
    t_s, rate_hz = run.t_s[rows], run.record["rate_hz"]
    turning_s = t_s[1:][np.diff(np.sign(run.cmd_velocity_rad_s[rows])) > 0]
    if len(turning_s) < 3:
        return Response(*np.zeros((3, 0)))
    low_hz, high_hz = np.percentile(1 / np.diff(turning_s), [0, 95])
    grid_s = np.arange(t_s[0], t_s[-1], 1 / rate_hz)
    # Of the slopes: the ends of an aborted chirp do not meet, and would leak into every band.
    command, motion = (
        np.fft.rfft(np.diff(np.interp(grid_s, t_s, values[rows])), 4 * len(grid_s))
        for values in (run.cmd_position_rad, run.position_rad if position_rad is None else position_rad)
    )
    freq_hz, power = np.fft.rfftfreq(4 * len(grid_s), 1 / rate_hz), np.abs(command) ** 2
    edges_hz = np.geomspace(0.97 * low_hz, 1.03 * high_hz, 2 + int(_BANDS_PER_OCTAVE * np.log2(high_hz / low_hz)))
    bands = [slice(*ends) for ends in itertools.pairwise(np.unique(np.searchsorted(freq_hz, edges_hz)))]
    ratio = np.array([np.vdot(command[band], motion[band]) / power[band].sum() for band in bands])
    return Response(
        np.array([np.average(freq_hz[band], weights=power[band]) for band in bands]),
        20 * np.log10(np.maximum(np.abs(ratio), 1e-6)),
        np.degrees(np.unwrap(np.angle(ratio))),
    )
