"""Cinder's own fake back end, extended so that it can grow a volume, has limited space, and has data to back up."""

from pathlib import Path

from cinder.tests.fake_driver import FakeLoggingVolumeDriver

CAPACITY_GIB = 900


class Driver(FakeLoggingVolumeDriver):
    def extend_volume(self, volume, new_size):
        """There is no disk to grow: the size lives in Cinder's database."""

    def initialize_connection(self, volume, connector):
        """Gives the backup service a small file in place of the volume."""
        path = Path("/state/cinder", volume.id)
        path.write_bytes(b"data")
        return {"driver_volume_type": "local", "data": {"device_path": str(path)}}

    def _update_volume_stats(self):
        super()._update_volume_stats()
        self._stats["pools"][0].update(total_capacity_gb=CAPACITY_GIB, free_capacity_gb=CAPACITY_GIB, reserved_percentage=0, thin_provisioning_support=False)
