"""Replaces the agent that each hypervisor normally runs. Without an agent, Neutron binds no port."""

from neutron_lib.plugins.ml2.api import ID, MechanismDriver


class Binder(MechanismDriver):
    """Puts every port on the Linux bridge named after its network."""

    connectivity = "l2"

    def initialize(self):
        """There is nothing to set up."""

    def bind_port(self, context):
        segment = context.segments_to_bind[0]
        context.set_binding(segment[ID], "bridge", {"port_filter": True}, status="ACTIVE")
