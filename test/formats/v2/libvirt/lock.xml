<secret ephemeral='no' private='no'>
  <uuid>d3d1042e-8312-5b6a-99c5-0a5adafb6145</uuid>
  <description>{&quot;version&quot;:1,&quot;id&quot;:&quot;f9422e56-9807-56af-9e53-0a6688422d78&quot;,&quot;holder&quot;:&quot;root@laptop&quot;,&quot;operation&quot;:&quot;up&quot;,&quot;engine&quot;:&quot;eb75e738-76a9-4621-a8ad-9ea97f229fab&quot;,&quot;workflow&quot;:&quot;old@local&quot;,&quot;since&quot;:&quot;2027-01-02T13:47:43.276261379Z&quot;,&quot;expires&quot;:&quot;2027-01-02T13:49:43.276261379Z&quot;}</description>
  <usage type='volume'>
    <volume>drover-lock/old</volume>
  </usage>
</secret>
