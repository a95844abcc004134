<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom class="fixed" pos="0.095 0 0.125" size="0.08 0.19 0.125" rgba="0.42 0.25 0.13 1"/>
      <geom type="box" pos="0.015 0 0.125" size="0.001 0.175 0.11" rgba="0.12 0.07 0.04 1"/>
      <geom type="box" pos="0.015 0 0.125" size="0.002 0.175 0.005" rgba="0.6 0.4 0.22 1"/>
      <geom type="box" pos="0.075 0 0.253" size="0.105 0.195 0.004" rgba="0.5 0.3 0.16 1"/>
      <geom type="box" pos="0.075 0 0.006" size="0.105 0.195 0.006" rgba="0.5 0.3 0.16 1"/>
      <body pos="-0.016 -0.093 0.13">
        <joint name="right_door" type="slide" axis="0 1 0" range="0 0.14" damping="5" frictionloss="1"/>
        <geom class="door" size="0.007 0.095 0.117" mass="0.6" rgba="0.85 0.68 0.42 1"/>
        <geom class="door" pos="-0.03 -0.065 0.06" size="0.024 0.007 0.055" rgba="0.2 0.2 0.22 1"/>
        <site name="part" pos="-0.036 -0.065 0.095"/>
      </body>
      <body pos="0.002 0.093 0.13">
        <joint name="left_door" type="slide" axis="0 -1 0" range="0 0.14" damping="5" frictionloss="1"/>
        <geom class="door" size="0.007 0.095 0.117" mass="0.6" rgba="0.78 0.6 0.35 1"/>
        <geom class="door" pos="-0.039 0.065 0.06" size="0.033 0.007 0.055" rgba="0.2 0.2 0.22 1"/>
        <site name="landmark" pos="-0.054 0.065 0.095"/>
      </body>
    </body>
  </worldbody>
</mujoco>
