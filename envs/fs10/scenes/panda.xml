<!-- The table and the arm, which every scene includes. The arm looks along +x. -->
<mujoco>
  <compiler angle="degree"/>
  <option timestep="0.01" integrator="implicitfast" tolerance="1e-6"/>
  <statistic extent="1.5" center="0.4 0 0.2"/>
  <visual>
    <headlight ambient="0.42 0.42 0.42" diffuse="0.35 0.35 0.35" specular="0 0 0"/>
    <quality numslices="16" numstacks="10"/>
  </visual>

  <default>
    <!-- Stiff contacts and stops, since the arm is far stronger than what it moves. -->
    <geom contype="0" conaffinity="0" mass="0" solimp="0.99 0.999 0.001"/>
    <joint solimplimit="0.99 0.999 0.001"/>
    <site group="4" size="0.005"/>
    <!-- Geoms without one of these classes are only drawn. The arm does not hit itself. -->
    <default class="arm">
      <geom type="capsule" contype="1" rgba="0.95 0.95 0.95 1"/>
      <joint armature="0.1" damping="1" range="-166.003 166.003"/>
    </default>
    <default class="ring">
      <geom type="cylinder" rgba="0.2 0.2 0.22 1"/>
    </default>
    <default class="finger">
      <geom type="box" size="0.009 0.006 0.027" contype="1" mass="0.015" friction="1.5" rgba="0.2 0.2 0.22 1"/>
      <joint type="slide" range="0 0.04" armature="0.2"/>
    </default>
    <default class="fixed">
      <geom type="box" conaffinity="3"/>
    </default>
    <default class="door">
      <geom type="box" conaffinity="1"/>
    </default>
    <default class="loose">
      <geom type="box" contype="2" conaffinity="3"/>
    </default>
  </default>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.85 0.89 0.94" rgb2="0.6 0.66 0.74" width="32" height="32"/>
  </asset>

  <worldbody>
    <light directional="true" dir="0.45 0.25 -1" diffuse="0.45 0.45 0.45" specular="0 0 0" castshadow="false"/>
    <camera name="side" pos="-0.02 -0.78 0.68" xyaxes="0.87 -0.49 0 0.22 0.39 0.89" fovy="40"/>
    <geom class="fixed" type="plane" pos="0.35 0 0" size="0.65 0.6 1" rgba="0.72 0.6 0.45 1"/>
    <geom type="cylinder" fromto="0 0 0 0 0 0.13" size="0.08" rgba="0.95 0.95 0.95 1"/>
    <geom class="ring" fromto="0 0 0.13 0 0 0.145" size="0.066"/>
    <body name="link1" pos="0 0 0.333" gravcomp="1">
      <joint name="joint1" class="arm" armature="0.5"/>
      <geom class="arm" fromto="0 0 -0.17 0 0 0" size="0.06" mass="4.97" contype="0"/>
      <body name="link2" euler="-90 0 0" gravcomp="1">
        <joint name="joint2" class="arm" armature="0.5" range="-101.001 101.001"/>
        <geom class="ring" size="0.05 0.072"/>
        <geom class="arm" fromto="0 0 0 0 -0.19 0" size="0.058" mass="0.65" contype="0"/>
        <body name="link3" pos="0 -0.316 0" euler="90 0 0" gravcomp="1">
          <joint name="joint3" class="arm" armature="0.5"/>
          <geom class="arm" fromto="0 0 -0.11 0.0825 0 0" size="0.055" mass="3.23"/>
          <body name="link4" pos="0.0825 0 0" euler="90 0 0" gravcomp="1">
            <joint name="joint4" class="arm" armature="0.5" range="-176.001 -3.999"/>
            <geom class="ring" size="0.046 0.066"/>
            <geom class="arm" fromto="0 0 0 -0.0825 0.1 0" size="0.054" mass="3.59"/>
            <body name="link5" pos="-0.0825 0.384 0" euler="-90 0 0" gravcomp="1">
              <joint name="joint5" class="arm"/>
              <geom class="arm" fromto="0 0 -0.27 0 0 0" size="0.047" mass="1.23"/>
              <body name="link6" euler="90 0 0" gravcomp="1">
                <joint name="joint6" class="arm" range="-1.003 215.002"/>
                <geom class="ring" size="0.04 0.056"/>
                <geom class="arm" fromto="0 0 0 0.088 0 0" size="0.043" mass="1.67"/>
                <body name="link7" pos="0.088 0 0" euler="90 0 0" gravcomp="1">
                  <joint name="joint7" class="arm"/>
                  <geom class="arm" fromto="0 0 0 0 0 0.07" size="0.04" mass="0.74"/>
                  <geom class="ring" fromto="0 0 0.085 0 0 0.107" size="0.037"/>
                  <body name="hand" pos="0 0 0.107" euler="0 0 -45" gravcomp="1">
                    <geom class="arm" type="box" pos="0 0 0.03" size="0.026 0.095 0.03" mass="0.73"/>
                    <site name="tip" pos="0 0 0.1034"/>
                    <body name="left_finger" pos="0 0 0.0584" gravcomp="1">
                      <joint name="left_finger" class="finger" axis="0 1 0"/>
                      <geom class="finger" pos="0 0.006 0.027"/>
                    </body>
                    <body name="right_finger" pos="0 0 0.0584" gravcomp="1">
                      <joint name="right_finger" class="finger" axis="0 -1 0"/>
                      <geom class="finger" pos="0 -0.006 0.027"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- A motor at its force limit is integrated explicitly, and chatters if kv × timestep exceeds
       twice its armature. -->
  <actuator>
    <velocity joint="joint1" kv="90" ctrlrange="-2.175 2.175" forcerange="-87 87"/>
    <velocity joint="joint2" kv="90" ctrlrange="-2.175 2.175" forcerange="-87 87"/>
    <velocity joint="joint3" kv="90" ctrlrange="-2.175 2.175" forcerange="-87 87"/>
    <velocity joint="joint4" kv="90" ctrlrange="-2.175 2.175" forcerange="-87 87"/>
    <velocity joint="joint5" kv="15" ctrlrange="-2.61 2.61" forcerange="-12 12"/>
    <velocity joint="joint6" kv="15" ctrlrange="-2.61 2.61" forcerange="-12 12"/>
    <velocity joint="joint7" kv="15" ctrlrange="-2.61 2.61" forcerange="-12 12"/>
    <position joint="left_finger" kp="1000" kv="50" ctrlrange="0 0.04"/>
    <position joint="right_finger" kp="1000" kv="50" ctrlrange="0 0.04"/>
  </actuator>
</mujoco>
