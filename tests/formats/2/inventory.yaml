version: 1
cluster: format-2
profile: hgx-h100
transport: simulator
fabric:
  link_layer: ethernet
  rate_gbps: 400
  mtu: 4200
  traffic_class: 106
  rails:
    - {hca: mlx5_0, netdev: eth2, gpu: 0, subnet: 192.168.50.0/24}
    - {hca: mlx5_1, netdev: eth3, gpu: 1, subnet: 192.168.51.0/24}
nodes:
  - {name: "gpu[01-03]", rack: r1}
cabling: cabling.csv
expect: {driver: "550.90.07"}
limits: {rdma_line_rate_pct: 92}
nccl: {launcher: mpirun, bin_dir: /opt/nccl-tests/build}
out_of_scope:
  - {check: test_acs*, reason: checked by the vendor}
site_checks: [checks/]
