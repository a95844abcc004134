<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom class="fixed" pos="0.006 0 0.045" size="0.006 0.11 0.045" rgba="0.5 0.28 0.13 1"/>
      <geom class="fixed" pos="0.134 0 0.045" size="0.006 0.11 0.045" rgba="0.5 0.28 0.13 1"/>
      <geom class="fixed" pos="0.07 0.104 0.045" size="0.058 0.006 0.045" rgba="0.5 0.28 0.13 1"/>
      <geom class="fixed" pos="0.07 -0.104 0.045" size="0.058 0.006 0.045" rgba="0.5 0.28 0.13 1"/>
      <geom type="box" pos="0.07 0 0.003" size="0.06 0.1 0.003" rgba="0.25 0.13 0.06 1"/>
      <site name="landmark" pos="0.14 0 0.098"/>
      <body pos="0.14 0 0.098">
        <joint name="hinge" axis="0 1 0" range="0 157" damping="0.02" armature="0.003"/>
        <geom class="door" pos="-0.07 0 0" size="0.07 0.11 0.008" mass="0.2" rgba="0.62 0.36 0.17 1"/>
        <geom type="capsule" fromto="-0.14 0 0 -0.17 0 0" size="0.005" rgba="0.9 0.75 0.25 1"/>
        <geom class="door" type="sphere" pos="-0.175 0 0" size="0.015" rgba="0.9 0.75 0.25 1"/>
        <site name="part" pos="-0.175 0 0"/>
      </body>
    </body>
  </worldbody>
</mujoco>
