"""Round limits, and a setpoint and a sample in the middle of them."""

from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.limits import Resolution, RunLimits

LIMITS = RunLimits(
    origin_rev=1.0,
    low_rev=0.5,
    high_rev=2.0,
    lowest_reading_rev=0.5,
    highest_reading_rev=2.0,
    max_speed_rev_s=2.0,
    max_accel_rev_s2=50.0,
    feedforward_slew_nm_s=10.0,
    period_s=0.01,
    cap_nm=1.0,
    max_kp_scale=4.0,
    max_kd_scale=3.0,
    following_error_rev=0.25,
    breakaway_nm=0.5,
    max_temperature_c=60.0,
    board_kp_nm_rev=4.0,
    board_kd_nm_s_rev=1.0,
    first_breakaway_nm=0.5,
    max_motor_temperature_c=None,
    resolution=Resolution(position_rev=0.0, velocity_rev_s=0.0, still_band_rev=0.002, coarse_step_rev=0.0),
    rad_per_rev=2.0,
    output_nm_per_nm=1.0,
)
COMMAND = Setpoint(1.0, 0.0, 0.0, 1.0, 1.0, 1.0)
SAMPLE = Sample(10, 1.0, 0.0, 0.0, 0.0, 24.0, 30.0, 0, 1.0, 0.0, 5000)
