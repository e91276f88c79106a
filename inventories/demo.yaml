# The simulated cluster behind `railcheck demo`. For a real one, copy roce.yaml or infiniband.yaml.
version: 1
cluster: demo
profile: hgx-h100
transport: simulator

fabric:
  link_layer: ethernet
  rate_gbps: 400
  mtu: 4200
  traffic_class: 106
  rail_optimised: true
  rails:
    - {hca: mlx5_0, netdev: eth2, gpu: 0, subnet: 192.168.50.0/24}
    - {hca: mlx5_1, netdev: eth3, gpu: 1, subnet: 192.168.51.0/24}
    - {hca: mlx5_2, netdev: eth4, gpu: 2, subnet: 192.168.52.0/24}
    - {hca: mlx5_3, netdev: eth5, gpu: 3, subnet: 192.168.53.0/24}
    - {hca: mlx5_4, netdev: eth6, gpu: 4, subnet: 192.168.54.0/24}
    - {hca: mlx5_5, netdev: eth7, gpu: 5, subnet: 192.168.55.0/24}
    - {hca: mlx5_6, netdev: eth8, gpu: 6, subnet: 192.168.56.0/24}
    - {hca: mlx5_7, netdev: eth9, gpu: 7, subnet: 192.168.57.0/24}

nodes:
  - {name: "gpu[01-04]", rack: r1}
  - {name: "gpu[05-08]", rack: r2}

cabling: demo-cabling.csv

expect:
  qos: {trust: dscp, pfc: [3]}

nccl:
  bin_dir: /opt/nccl-tests/build
