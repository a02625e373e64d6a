<volume type='file'>
  <name>old-web-cloudinit-disk-1</name>
  <capacity unit='bytes'>358400</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-web-cloudinit-disk-1</path>
    <format type='iso'/>
  </target>
</volume>
