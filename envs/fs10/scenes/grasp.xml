<!-- For scenes with a body named "object", which the hand can hold. -->
<mujoco>
  <equality>
    <weld name="grasp" body1="hand" body2="object" active="false" solimp="0.99 0.999 0.001"/>
  </equality>
  <sensor>
    <contact name="left_touch" body1="left_finger" body2="object"/>
    <contact name="right_touch" body1="right_finger" body2="object"/>
    <framepos name="position_in_hand" objtype="xbody" objname="object" reftype="xbody" refname="hand"/>
    <framequat name="rotation_in_hand" objtype="xbody" objname="object" reftype="xbody" refname="hand"/>
  </sensor>
</mujoco>
