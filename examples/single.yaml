# One machine. `drover up` creates it, and `drover ssh box` logs in.
name: dev
groups:
  box:
    image: debian-12  # a name from Drover's image catalog, a path or a URL
    cpus: 2
    memory: 2GiB
    disk: 20GiB
