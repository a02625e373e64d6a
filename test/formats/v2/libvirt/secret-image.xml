<secret ephemeral='no' private='no'>
  <uuid>4163c288-76d6-539c-9a1c-16351ad21819</uuid>
  <description>{&quot;version&quot;:1,&quot;volume&quot;:{&quot;pool&quot;:&quot;default&quot;,&quot;name&quot;:&quot;old-base-0&quot;},&quot;label&quot;:&quot;http://198.18.0.1/blank.qcow2&quot;,&quot;owner&quot;:&quot;ops&quot;,&quot;created&quot;:&quot;2027-01-02T13:47:44.165516337Z&quot;,&quot;format&quot;:&quot;qcow2&quot;,&quot;size&quot;:1073741824,&quot;volumeVersion&quot;:&quot;1798897664.077518715&quot;,&quot;content&quot;:&quot;sha256:3b107e52f63fab104395d42dbb0d08b9ef9cb3f10b1e32fe083674dba258e7f8&quot;,&quot;editions&quot;:[&quot;http:7f44dc1b6e126c80dc1e710a182d41e0&quot;]}</description>
  <usage type='volume'>
    <volume>drover-image/default/old-base-0</volume>
  </usage>
</secret>
