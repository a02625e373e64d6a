"""Cinder's own fake back end, extended so that it can grow a volume, has limited space, and has data to back up or upload."""

import subprocess
import tempfile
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

    def copy_volume_to_image(self, context, volume, image_service, image_meta):
        """Uploads 1 MiB in place of the volume, in the format that was asked for."""
        with tempfile.TemporaryDirectory() as folder:
            raw, image = Path(folder, "raw"), Path(folder, "image")
            raw.write_bytes(b"data" * (1 << 18))
            subprocess.run(["qemu-img", "convert", "-f", "raw", "-O", image_meta["disk_format"], raw, image], check=True)
            with image.open("rb") as data:
                image_service.update(context, image_meta["id"], {}, data)

    def _update_volume_stats(self):
        super()._update_volume_stats()
        self._stats["pools"][0].update(total_capacity_gb=CAPACITY_GIB, free_capacity_gb=CAPACITY_GIB, reserved_percentage=0, thin_provisioning_support=False)
