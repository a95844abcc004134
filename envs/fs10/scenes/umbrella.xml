<mujoco>
  <include file="panda.xml"/>
  <include file="grasp.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <replicate count="8" euler="0 0 45">
        <geom class="fixed" pos="0.04 0 0.06" size="0.005 0.0186 0.06" rgba="0.25 0.3 0.36 1"/>
      </replicate>
      <site name="landmark" pos="0 0 0.12"/>
      <site name="inside" type="cylinder" pos="0 0 0.05" size="0.04 0.07"/>
      <site name="above" pos="0 0 0.2"/>
      <!-- A post with a peg, from which the umbrella can hang. -->
      <geom type="cylinder" pos="0.18 0.08 0.004" size="0.04 0.004" rgba="0.42 0.25 0.13 1"/>
      <geom class="fixed" type="capsule" fromto="0.18 0.08 0 0.18 0.08 0.375" size="0.008" rgba="0.42 0.25 0.13 1"/>
      <geom class="fixed" type="capsule" fromto="0.18 0.08 0.375 0.18 -0.02 0.375" size="0.004" rgba="0.42 0.25 0.13 1"/>
    </body>
    <!-- Its origin is its point. Its weight lies under the crook, so that it hangs straight. -->
    <body name="object">
      <joint type="free" damping="0.002"/>
      <inertial pos="0.022 0 0.12" mass="0.25" diaginertia="0.0015 0.0015 0.0003"/>
      <geom class="loose" type="capsule" fromto="0 0 0.004 0 0 0.2" size="0.004" rgba="0.7 0.7 0.72 1"/>
      <geom class="loose" type="capsule" fromto="0 0 0.07 0 0 0.155" size="0.022" rgba="0 0 0 0"/>
      <replicate count="8" euler="0 0 45">
        <geom type="capsule" fromto="0 0 0.025 0.019 0 0.175" size="0.007" rgba="0.85 0.12 0.15 1"/>
      </replicate>
      <geom class="loose" type="capsule" fromto="0 0 0.2 0 0 0.24" size="0.007" rgba="0.1 0.1 0.11 1"/>
      <geom class="loose" type="capsule" fromto="0 0 0.24 0.022 0 0.258" size="0.006" rgba="0.1 0.1 0.11 1"/>
      <geom class="loose" type="capsule" fromto="0.022 0 0.258 0.044 0 0.24" size="0.006" rgba="0.1 0.1 0.11 1"/>
      <geom class="loose" type="capsule" fromto="0.044 0 0.24 0.044 0 0.226" size="0.006" rgba="0.1 0.1 0.11 1"/>
      <site name="part" pos="0 0 0.232"/>
      <site name="point"/>
    </body>
  </worldbody>
  <sensor>
    <insidesite name="umbrella_in_stand" objtype="site" objname="point" site="inside"/>
  </sensor>
</mujoco>
