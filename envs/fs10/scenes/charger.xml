<mujoco>
  <include file="panda.xml"/>
  <include file="grasp.xml"/>
  <worldbody>
    <body name="fixture" mocap="true">
      <geom class="fixed" pos="0.04 0 0.09" size="0.015 0.14 0.09" rgba="0.55 0.68 0.75 1"/>
      <!-- The socket: five blocks around two holes, over a ledge that carries the charger. -->
      <geom class="fixed" pos="0.0125 0 0.126" size="0.0125 0.05 0.019" rgba="1 1 1 1"/>
      <geom class="fixed" pos="0.0125 0 0.074" size="0.0125 0.05 0.019" rgba="1 1 1 1"/>
      <geom class="fixed" pos="0.0125 0 0.1" size="0.0125 0.005 0.007" rgba="1 1 1 1"/>
      <geom class="fixed" pos="0.0125 0.034 0.1" size="0.0125 0.016 0.007" rgba="1 1 1 1"/>
      <geom class="fixed" pos="0.0125 -0.034 0.1" size="0.0125 0.016 0.007" rgba="1 1 1 1"/>
      <geom class="fixed" pos="-0.024 0 0.078" size="0.024 0.018 0.004" rgba="1 1 1 1"/>
      <geom type="box" pos="0.002 0 0.1" size="0.001 0.018 0.007" rgba="0 0 0 1"/>
      <site name="landmark" pos="0 0 0.1"/>
      <site name="left_hole" type="box" pos="0.017 0.0115 0.1" size="0.008 0.0065 0.007"/>
      <site name="right_hole" type="box" pos="0.017 -0.0115 0.1" size="0.008 0.0065 0.007"/>
      <geom type="box" pos="-0.16 0 0" size="0.06 0.07 0.0005" rgba="0.35 0.6 0.4 1"/>
      <site name="mat" type="box" pos="-0.16 0 0.02" size="0.06 0.07 0.02"/>
    </body>
    <body name="object">
      <freejoint/>
      <geom class="loose" size="0.032 0.021 0.018" mass="0.2" rgba="0.1 0.1 0.11 1"/>
      <geom class="loose" type="capsule" fromto="0.032 0.0115 0 0.051 0.0115 0" size="0.003" rgba="0.95 0.8 0.3 1"/>
      <geom class="loose" type="capsule" fromto="0.032 -0.0115 0 0.051 -0.0115 0" size="0.003" rgba="0.95 0.8 0.3 1"/>
      <geom type="capsule" fromto="-0.032 0 0 -0.055 0 -0.002" size="0.005" rgba="0.1 0.1 0.11 1"/>
      <geom type="capsule" fromto="-0.055 0 -0.002 -0.085 0.012 -0.014" size="0.003" rgba="0.1 0.1 0.11 1"/>
      <site name="part" pos="-0.01 0 0"/>
      <site name="left_prong" pos="0.051 0.0115 0"/>
      <site name="right_prong" pos="0.051 -0.0115 0"/>
    </body>
  </worldbody>
  <sensor>
    <insidesite name="left_prong_in" objtype="site" objname="left_prong" site="left_hole"/>
    <insidesite name="right_prong_in" objtype="site" objname="right_prong" site="right_hole"/>
    <insidesite name="charger_on_mat" objtype="site" objname="part" site="mat"/>
  </sensor>
</mujoco>
