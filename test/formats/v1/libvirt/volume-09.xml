<volume type="file">
  <name>old-web-console-1</name>
  <capacity unit="bytes">0</capacity>
  <target>
    <path>/var/lib/libvirt/images/old-web-console-1</path>
    <format type="raw" />
  </target>
  <allocation>0</allocation>
</volume>
