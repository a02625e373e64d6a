<volume type='file'>
  <name>old-db-volume</name>
  <capacity unit='bytes'>10737418240</capacity>
  <allocation>0</allocation>
  <target>
    <path>/var/lib/libvirt/images/old-db-volume</path>
    <format type='qcow2'/>
  </target>
  <backingStore>
    <path>/var/lib/libvirt/images/old-base-0</path>
    <format type='qcow2'/>
  </backingStore>
</volume>
