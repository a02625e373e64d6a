<volume type='file'>
  <name>old-db-disk-data</name>
  <capacity unit='bytes'>1073741824</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-db-disk-data</path>
    <format type='qcow2'/>
  </target>
</volume>
