<volume type="file">
  <name>old-db-ignition</name>
  <capacity unit="bytes">4764</capacity>
  <target>
    <path>/var/lib/libvirt/images/old-db-ignition</path>
    <format type="raw" />
  </target>
  <allocation>0</allocation>
</volume>
