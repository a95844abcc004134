<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom type="cylinder" fromto="0.12 0 0 0.12 0 0.07" size="0.05" rgba="0.97 0.97 1 1"/>
      <geom type="ellipsoid" pos="0.095 0 0.095" size="0.09 0.08 0.053" rgba="0.97 0.97 1 1"/>
      <geom type="cylinder" fromto="0.09 0 0.105 0.09 0 0.15" size="0.088" rgba="0.97 0.97 1 1"/>
      <geom type="cylinder" fromto="0.09 0 0.15 0.09 0 0.151" size="0.066" rgba="0.35 0.6 0.8 1"/>
      <geom class="fixed" pos="0.11 0 0.125" size="0.1 0.065 0.024" rgba="0 0 0 0"/>
      <geom type="box" pos="0.21 0 0.075" size="0.06 0.05 0.075" rgba="0.97 0.97 1 1"/>
      <!-- The cistern and its button. -->
      <geom class="fixed" pos="0.265 0 0.215" size="0.04 0.1 0.075" rgba="0.97 0.97 1 1"/>
      <geom type="cylinder" pos="0.265 0 0.292" size="0.016 0.004" rgba="0.55 0.57 0.6 1"/>
      <site name="landmark" pos="0.185 0 0.162"/>
      <body pos="0.185 0 0.162">
        <joint name="hinge" axis="0 1 0" range="0 102" damping="0.03" armature="0.003"/>
        <frame pos="-0.095 0 0">
          <replicate count="12" euler="0 0 30">
            <geom class="door" type="capsule" fromto="0.076 -0.02 0 0.076 0.02 0" size="0.012" mass="0.017" rgba="0.3 0.2 0.15 1"/>
          </replicate>
        </frame>
        <geom type="capsule" fromto="-0.18 0 0 -0.21 0 0" size="0.005" rgba="0.55 0.57 0.6 1"/>
        <geom class="door" type="sphere" pos="-0.215 0 0" size="0.015" rgba="0.55 0.57 0.6 1"/>
        <site name="part" pos="-0.215 0 0"/>
      </body>
    </body>
  </worldbody>
</mujoco>
