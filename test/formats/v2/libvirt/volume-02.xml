<volume type='file'>
  <name>old-db-console</name>
  <capacity unit='bytes'>0</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-db-console</path>
    <format type='raw'/>
  </target>
</volume>
