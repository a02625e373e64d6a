<volume type="file">
  <name>old-web-cloudinit-disk-0</name>
  <capacity unit="bytes">356352</capacity>
  <target>
    <path>/var/lib/libvirt/images/old-web-cloudinit-disk-0</path>
    <format type="iso" />
  </target>
  <allocation>0</allocation>
</volume>
