# The programs that tests run opkiln and its deployments against.
channels:
  - conda-forge
dependencies:
  - cuda-nvcc-tools=13.0
  - docker-compose>=2
  - etcd>=3.4
  - kubernetes-client=1.34
  - kubernetes-server=1.34
  - prometheus>=2.34
  - valkey-server=9.1
