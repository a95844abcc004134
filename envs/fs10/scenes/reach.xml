<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom size="0.03" rgba="0.9 0.1 0.1 1"/>
      <site name="part" size="0.03"/>
      <site name="landmark"/>
    </body>
    <body name="decoy1" mocap="true"><geom size="0.03" rgba="0.2 0.4 0.9 1"/></body>
    <body name="decoy2" mocap="true"><geom size="0.03" rgba="0.2 0.7 0.3 1"/></body>
  </worldbody>
  <sensor>
    <insidesite name="tip_in_target" objtype="site" objname="tip" site="part"/>
  </sensor>
</mujoco>
