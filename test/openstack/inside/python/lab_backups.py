"""Cinder's own backup driver for folders, on a host that has no storage adapters to describe."""

from cinder.backup.drivers.posix import PosixBackupDriver as Driver  # noqa: F401
from cinder.volume import volume_utils

volume_utils.brick_get_connector_properties = lambda *args, **kwargs: {"host": "cloud", "initiator": "lab"}
