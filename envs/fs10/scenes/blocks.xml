<mujoco>
  <include file="panda.xml"/>
  <include file="grasp.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom size="0.04" rgba="0.9 0.1 0.1 0.35"/>
      <site name="landmark" size="0.04"/>
    </body>
    <body name="object">
      <freejoint/>
      <geom class="loose" size="0.02 0.02 0.02" mass="0.2" rgba="0.9 0.1 0.1 1"/>
      <site name="part"/>
    </body>
    <body name="decoy1">
      <freejoint/>
      <geom class="loose" size="0.02 0.02 0.02" mass="0.2" rgba="0.2 0.4 0.9 1"/>
    </body>
    <body name="decoy2">
      <freejoint/>
      <geom class="loose" size="0.02 0.02 0.02" mass="0.2" rgba="0.2 0.7 0.3 1"/>
    </body>
  </worldbody>
  <sensor>
    <insidesite name="block_in_goal" objtype="site" objname="part" site="landmark"/>
  </sensor>
</mujoco>
