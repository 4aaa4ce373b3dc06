<mujoco model="legs">
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" armature="0.008" damping="0.02"/>
    <geom type="capsule" size="0.02"/>
    <position kp="25" kv="0.6" forcerange="-10 10"/>
  </default>
  <worldbody>
    <body name="pelvis" pos="0 0 0.6">
      <freejoint name="root"/>
      <geom type="box" size="0.05 0.06 0.03" mass="3"/>
      <body name="left_thigh" pos="0 0.09 0">
        <joint name="left_hip" range="-40 90"/>
        <geom fromto="0 0 0 0 0 -0.22" mass="0.8"/>
        <body name="left_shin" pos="0 0 -0.22">
          <joint name="left_knee" range="-140 -10"/>
          <geom fromto="0 0 0 0 0 -0.24" mass="0.5"/>
          <site name="left_foot" pos="0 0 -0.24"/>
        </body>
      </body>
      <body name="right_thigh" pos="0 -0.09 0">
        <joint name="right_hip" range="-40 90"/>
        <geom fromto="0 0 0 0 0 -0.22" mass="0.8"/>
        <body name="right_shin" pos="0 0 -0.22">
          <joint name="right_knee" range="-140 -10"/>
          <geom fromto="0 0 0 0 0 -0.24" mass="0.5"/>
          <site name="right_foot" pos="0 0 -0.24"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="left_hip" joint="left_hip"/>
    <position name="left_knee" joint="left_knee"/>
    <position name="right_hip" joint="right_hip"/>
    <position name="right_knee" joint="right_knee"/>
  </actuator>
  <sensor>
    <framepos name="left_foot" objtype="site" objname="left_foot"/>
  </sensor>
  <keyframe>
    <key name="home" qpos="0 0 0.6 1 0 0 0 0.5 -1.1 0.5 -1.1" ctrl="0.5 -1.1 0.5 -1.1"/>
  </keyframe>
</mujoco>
