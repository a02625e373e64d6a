<volume type='file'>
  <name>old-web-console-0</name>
  <capacity unit='bytes'>0</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-web-console-0</path>
    <format type='raw'/>
  </target>
</volume>
