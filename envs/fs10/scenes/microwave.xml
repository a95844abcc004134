<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom class="fixed" pos="0.11 0 0.1" size="0.11 0.165 0.1" rgba="0.72 0.74 0.77 1"/>
      <!-- The cavity and its plate, then the panel with a display and two dials. -->
      <geom type="box" pos="0 0.04 0.1" size="0.001 0.105 0.08" rgba="0.95 0.85 0.5 1"/>
      <geom type="box" pos="0 0.04 0.035" size="0.002 0.075 0.005" rgba="0.6 0.6 0.6 1"/>
      <geom class="fixed" pos="-0.01 -0.125 0.1" size="0.01 0.04 0.1" rgba="0.15 0.15 0.17 1"/>
      <geom type="box" pos="-0.02 -0.125 0.165" size="0.001 0.028 0.013" rgba="0.3 1 0.5 1"/>
      <geom type="cylinder" fromto="-0.03 -0.125 0.11 -0.02 -0.125 0.11" size="0.018" rgba="0.85 0.85 0.85 1"/>
      <geom type="cylinder" fromto="-0.03 -0.125 0.055 -0.02 -0.125 0.055" size="0.018" rgba="0.85 0.85 0.85 1"/>
      <site name="landmark" pos="-0.011 0.165 0.175"/>
      <body pos="-0.011 0.165 0.1">
        <joint name="hinge" axis="0 0 -1" range="0 86" damping="0.15" frictionloss="0.05" armature="0.005"/>
        <geom class="door" pos="0 -0.124 0" size="0.01 0.124 0.098" mass="0.5" rgba="0.8 0.82 0.85 1"/>
        <geom type="box" pos="0 -0.108 0" size="0.011 0.085 0.07" rgba="0.08 0.1 0.13 1"/>
        <geom class="door" pos="-0.05 -0.22 0.012" size="0.014 0.009 0.083" rgba="0.2 0.2 0.22 1"/>
        <geom type="capsule" fromto="0 -0.22 -0.05 -0.05 -0.22 -0.05" size="0.006" rgba="0.2 0.2 0.22 1"/>
        <geom type="capsule" fromto="0 -0.22 0.04 -0.05 -0.22 0.04" size="0.006" rgba="0.2 0.2 0.22 1"/>
        <site name="part" pos="-0.05 -0.22 0.075"/>
      </body>
    </body>
  </worldbody>
</mujoco>
