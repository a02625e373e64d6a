<volume type='file'>
  <name>old-db-ignition</name>
  <capacity unit='bytes'>5304</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-db-ignition</path>
    <format type='raw'/>
  </target>
</volume>
