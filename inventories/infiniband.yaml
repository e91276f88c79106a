# An example InfiniBand cluster: 32 HGX H200 nodes on 8 NDR rails, under Slurm.
# Copy it, and change what differs. docs/inventory.md lists every key.
version: 1
cluster: pod-b
profile: hgx-h200          # or hgx-a100, hgx-h100, hgx-b200, pcie

ssh:                       # all optional; ~/.ssh/config and the agent apply
  user: ops
  jump: login.example

fabric:
  link_layer: infiniband
  rate_gbps: 400
  mtu: 4096                # the RDMA MTU, as ibv_devinfo shows it; not that of IPoIB
  rail_optimised: true     # each rail has its own leaves
  rails:                   # one HCA port of every node; add `pkey: 0x8001` on a partitioned fabric
    - {hca: mlx5_0, gpu: 0}
    - {hca: mlx5_3, gpu: 1}
    - {hca: mlx5_4, gpu: 2}
    - {hca: mlx5_5, gpu: 3}
    - {hca: mlx5_6, gpu: 4}
    - {hca: mlx5_9, gpu: 5}
    - {hca: mlx5_10, gpu: 6}
    - {hca: mlx5_11, gpu: 7}
  other_hcas:              # storage and spare cards: checked, never loaded
    - {hca: mlx5_1, rate_gbps: 200}
    - {hca: mlx5_2, link_layer: ethernet, rate_gbps: 100}

nodes:
  - name: gpu[001-032]     # as Slurm knows them
    address: node[001-032].mgmt.example

# cabling: cabling.csv     # columns node, hca, switch, port

expect:                    # a version left out must be the same on all nodes
  driver: 570.124.06

nccl:
  launcher: slurm          # or mpirun, kubernetes
  login_node: login.example
  bin_dir: /opt/nccl-tests/build
  slurm: {partition: gpu}

# out_of_scope:            # checks that do not apply here; the report lists them
#   - {check: test_acs*, reason: virtual machines}
