# For a user with this role, the cloud is one that forbids downloads.
download_image: not role:no-download
