<volume type='file'>
  <name>old-base-0</name>
  <capacity unit='bytes'>1073741824</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-base-0</path>
    <format type='qcow2'/>
  </target>
</volume>
