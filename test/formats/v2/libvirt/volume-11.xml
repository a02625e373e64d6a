<volume type='file'>
  <name>old-web-volume-1</name>
  <capacity unit='bytes'>10737418240</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-web-volume-1</path>
    <format type='qcow2'/>
  </target>
  <backingStore>
    <path>/var/lib/libvirt/images/old-base-0</path>
    <format type='qcow2'/>
  </backingStore>
</volume>
