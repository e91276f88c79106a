# Four DGX H100 nodes on InfiniBand, under Kubernetes, with no SSH to any of them.
# NCCL runs as Kubeflow MPIJobs. docs/launchers.md says what the cluster and the image need.
version: 1
cluster: kubernetes-example
profile: hgx-h100

# The fabric and RDMA checks reach each node through a privileged pod there, named railcheck-NODE.
# docs/launchers.md shows how to create these pods. The MPIJobs do not use them.
transport:
  command: [kubectl, --context, gpu-cluster.example, --namespace, acceptance, exec, -i, "railcheck-{name}",
            --, nsenter, --target, "1", --all]

fabric:
  link_layer: infiniband
  rate_gbps: 400
  mtu: 4096
  rails:
    - {hca: mlx5_0, gpu: 0}
    - {hca: mlx5_3, gpu: 1}
    - {hca: mlx5_4, gpu: 2}
    - {hca: mlx5_5, gpu: 3}
    - {hca: mlx5_6, gpu: 4}
    - {hca: mlx5_9, gpu: 5}
    - {hca: mlx5_10, gpu: 6}
    - {hca: mlx5_11, gpu: 7}

nodes:
  - name: gpu[01-04]              # as in each node's kubernetes.io/hostname label

nccl:
  launcher: kubernetes
  suffix: _mpi                    # this image has all_reduce_perf_mpi, on its PATH
  interface: eth0                 # the pod network carries MPI's own traffic
  kubernetes:
    context: gpu-cluster.example
    namespace: acceptance
    image: registry.example/nccl-tests:2.19.6     # needs sshd, Open MPI and nccl-tests
    pull_secret: registry-login
    networks: [rail0, rail1, rail2, rail3, rail4, rail5, rail6, rail7]    # Multus network definitions
    resources:                    # for each worker, beside all of the node's GPUs
      rdma.example/rail0: "1"
      rdma.example/rail1: "1"
      rdma.example/rail2: "1"
      rdma.example/rail3: "1"
      rdma.example/rail4: "1"
      rdma.example/rail5: "1"
      rdma.example/rail6: "1"
      rdma.example/rail7: "1"
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    wait_s: 600                   # for scheduling and the image pull
