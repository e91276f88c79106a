# An example RoCE cluster: 16 HGX H100 nodes on 8 rails. Copy it, and change what differs.
# docs/inventory.md lists every key.
version: 1
cluster: pod-a
profile: hgx-h100          # or hgx-a100, hgx-h200, hgx-b200, pcie

ssh:                       # all optional; ~/.ssh/config and the agent apply
  user: ops
  key: ~/.ssh/id_ed25519
  # jump: bastion.example

fabric:
  link_layer: ethernet
  rate_gbps: 400
  mtu: 4200                # of the interfaces
  traffic_class: 106       # DSCP 26 with ECN; used by perftest, NCCL and the QoS check
  rail_optimised: true     # each rail has its own leaves
  rails:                   # one HCA port of every node; `rdma link` shows the names
    - {hca: mlx5_0, netdev: eth2, gpu: 0, subnet: 192.168.50.0/24}
    - {hca: mlx5_1, netdev: eth3, gpu: 1, subnet: 192.168.51.0/24}
    - {hca: mlx5_2, netdev: eth4, gpu: 2, subnet: 192.168.52.0/24}
    - {hca: mlx5_3, netdev: eth5, gpu: 3, subnet: 192.168.53.0/24}
    - {hca: mlx5_4, netdev: eth6, gpu: 4, subnet: 192.168.54.0/24}
    - {hca: mlx5_5, netdev: eth7, gpu: 5, subnet: 192.168.55.0/24}
    - {hca: mlx5_6, netdev: eth8, gpu: 6, subnet: 192.168.56.0/24}
    - {hca: mlx5_7, netdev: eth9, gpu: 7, subnet: 192.168.57.0/24}
  other_hcas:              # storage and spare cards: checked, never loaded
    - {hca: mlx5_8, rate_gbps: 100}

nodes:
  - name: gpu[01-08]
    address: "{name}.mgmt.example"
    rack: r1
  - name: gpu[09-15]
    address: "{name}.mgmt.example"
    rack: r2
  - name: gpu16
    address: spare.mgmt.example
    rack: r2
    rails:                 # this node calls the last rail's interface something else
      mlx5_7: {netdev: eth10}

cabling: roce-cabling.csv  # optional: the switch and port that each HCA must reach

expect:                    # a version left out must be the same on all nodes
  driver: 550.90.07
  qos: {trust: dscp, pfc: [3]}

nccl:
  launcher: mpirun         # or slurm, kubernetes
  bin_dir: /opt/nccl-tests/build

# limits:
#   rdma_line_rate_pct: 92

# waivers:                 # a known failure that does not reject the cluster, until it expires
#   - check: test_lldp_*
#     nodes: gpu07
#     hca: mlx5_1
#     reason: cable on order
#     owner: network team
#     expires: 2027-01-31
