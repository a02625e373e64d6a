<volume type="file">
  <name>old-db-disk-data</name>
  <capacity unit="bytes">1073741824</capacity>
  <target>
    <path>/var/lib/libvirt/images/old-db-disk-data</path>
    <format type="qcow2" />
  </target>
  <allocation>0</allocation>
</volume>
