# An example of two GB200 NVL72 racks on InfiniBand, with a storage server beside them.
# Copy it, and change what differs. docs/platforms.md explains the checks, and docs/inventory.md every key.
version: 1
cluster: hall-c
profile: gb200-nvl72       # or gb300-nvl72, with rate_gbps: 800

ssh:
  user: ops

fabric:
  link_layer: infiniband
  rate_gbps: 400
  mtu: 4096
  rail_optimised: true
  rails:                   # where a GPU has two RDMA devices, list both with that gpu
    - {hca: mlx5_0, gpu: 0}
    - {hca: mlx5_1, gpu: 1}
    - {hca: mlx5_3, gpu: 2}
    - {hca: mlx5_4, gpu: 3}

nodes:
  # A rack is one NVLink domain. Where it is partitioned, give each part its nvlink_domain.
  - {name: 'tray[01-18]', address: '{name}.mgmt.example', rack: a}
  - {name: 'tray[19-36]', address: '{name}.mgmt.example', rack: b}
  - name: store1           # it needs only its own ports
    address: store1.mgmt.example
    expect: {gpus: 0}
    fabric:
      rails: []
      other_hcas: [{hca: mlx5_0, rate_gbps: 200}]

expect:
  imex: always             # per_job where Slurm starts it for each job

nccl:
  launcher: slurm          # nccl-tests must be built for arm64; `direct` needs no build
  login_node: login.example
  bin_dir: /opt/nccl-tests/build
