# A user with this role may not download images. Tests use it to imitate a cloud that forbids downloads.
download_image: not role:no-download
