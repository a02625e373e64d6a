"""Cinder's own fake back end, which lacks only the means to grow a volume."""

from cinder.tests.fake_driver import FakeLoggingVolumeDriver


class Driver(FakeLoggingVolumeDriver):
    def extend_volume(self, volume, new_size):
        """There is no disk to grow: the size lives in Cinder's database."""
