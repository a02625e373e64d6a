# Temporal's dynamic configuration.

# Also require a certificate on the ports that Temporal's services use to find each other.
system.enableRingpopTLS: [value: true]

# Drover works without the settings below, but more slowly.
# By default, timers fire up to a second late. That delays the retry of a step whose worker was lost.
history.timerProcessorMaxTimeShift: [value: 50ms]
# Let a stack's next run start immediately after the previous one.
history.workflowIdReuseMinimalInterval: [value: 0s]
# Use one partition. With several partitions and few workers, a task can wait in a partition that no worker is polling.
matching.numTaskqueueReadPartitions: [value: 1]
matching.numTaskqueueWritePartitions: [value: 1]
frontend.enableServerVersionCheck: [value: false]
