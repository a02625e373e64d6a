# One machine. `drover up` makes it, and `drover ssh box` logs in.
name: dev
groups:
  box:
    image: debian-12  # a catalog name, a path or a URL
    cpus: 2
    memory: 2GiB
    disk: 20GiB
