<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom class="fixed" pos="0.09 0 0.2" size="0.09 0.105 0.2" rgba="0.78 0.88 0.95 1"/>
      <!-- The lower door stays shut. Behind the upper one are a shelf, milk and fruit. -->
      <geom class="fixed" pos="-0.012 0 0.113" size="0.011 0.105 0.105" rgba="0.88 0.94 0.99 1"/>
      <geom type="capsule" fromto="-0.04 -0.08 0.11 -0.04 -0.08 0.195" size="0.008" rgba="0.45 0.47 0.5 1"/>
      <geom type="box" pos="0 0 0.312" size="0.001 0.09 0.075" rgba="0.3 0.42 0.55 1"/>
      <geom type="box" pos="0 0 0.315" size="0.003 0.09 0.003" rgba="1 1 1 1"/>
      <geom type="box" pos="0 -0.055 0.268" size="0.003 0.016 0.03" rgba="1 1 1 1"/>
      <geom type="ellipsoid" pos="0 -0.05 0.335" size="0.003 0.017 0.017" rgba="0.9 0.15 0.1 1"/>
      <geom type="ellipsoid" pos="0 -0.01 0.335" size="0.003 0.017 0.017" rgba="1 0.6 0.1 1"/>
      <site name="landmark" pos="-0.012 0.105 0.375"/>
      <body pos="-0.012 0.105 0.312">
        <joint name="hinge" axis="0 0 -1" range="0 76" damping="0.15" frictionloss="0.05" armature="0.005"/>
        <geom class="door" pos="0 -0.105 0" size="0.011 0.105 0.088" mass="0.5" rgba="0.88 0.94 0.99 1"/>
        <geom class="door" type="capsule" fromto="-0.05 -0.185 -0.06 -0.05 -0.185 0.075" size="0.011" rgba="0.45 0.47 0.5 1"/>
        <geom type="capsule" fromto="0 -0.185 -0.05 -0.05 -0.185 -0.05" size="0.006" rgba="0.45 0.47 0.5 1"/>
        <geom type="capsule" fromto="0 -0.185 0.03 -0.05 -0.185 0.03" size="0.006" rgba="0.45 0.47 0.5 1"/>
        <site name="part" pos="-0.05 -0.185 0.063"/>
      </body>
    </body>
  </worldbody>
</mujoco>
