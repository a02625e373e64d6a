<domain type='qemu'>
  <name>old-db-domain</name>
  <uuid>f07fcdf3-7a48-5afc-bf8e-41b70a2fa862</uuid>
  <genid>3b7afddf-2239-4e10-85e9-610fff763ee0</genid>
  <description>old-db of Drover stack old</description>
  <metadata>
    <drover:machine xmlns:drover="urn:drover:machine" hostname="old-db">{"version":2,"finished":true,"ready":true,"stopped":"1798897673.894941072"}</drover:machine>
    <move:move xmlns:move="urn:drover:move" attempt="K3JD7QW2" incoming="true" running="true" autostart="true"/>
    <move:arrived xmlns:move="urn:drover:move:K3JD7QW2"/>
  </metadata>
</domain>
