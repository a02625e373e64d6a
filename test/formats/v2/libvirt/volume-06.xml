<volume type='file'>
  <name>old-web-cloudinit-disk-0</name>
  <capacity unit='bytes'>358400</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-web-cloudinit-disk-0</path>
    <format type='iso'/>
  </target>
</volume>
