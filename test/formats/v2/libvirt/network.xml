<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
  <name>old-network</name>
  <uuid>ed30a5b9-ae6e-55ef-a542-52c56c3c4242</uuid>
  <forward mode='nat'/>
  <bridge name='virbr0' stp='off' delay='0'/>
  <mac address='52:54:00:d7:bc:08'/>
  <domain name='old.internal' localOnly='yes'/>
  <dns>
    <host ip='10.207.0.2'>
      <hostname>old-web-0</hostname>
    </host>
    <host ip='10.207.0.3'>
      <hostname>old-web-1</hostname>
    </host>
    <host ip='10.207.0.4'>
      <hostname>old-db</hostname>
    </host>
  </dns>
  <ip address='10.207.0.1' prefix='24'>
    <dhcp>
      <host mac='52:54:0a:cf:00:02' name='old-web-0' ip='10.207.0.2'/>
      <host mac='52:54:0a:cf:00:03' name='old-web-1' ip='10.207.0.3'/>
      <host mac='52:54:0a:cf:00:04' name='old-db' ip='10.207.0.4'/>
    </dhcp>
  </ip>
  <dnsmasq:options>
    <dnsmasq:option value='dhcp-ignore=tag:!known'/>
  </dnsmasq:options>
</network>
