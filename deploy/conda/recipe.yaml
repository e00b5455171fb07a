# `./dev package` builds the programs first. The libraries are those of environment.yml.
package:
  name: opkiln
  version: ${{ env.get("OPKILN_VERSION") }}

source:
  path: ${{ env.get("OPKILN_STAGE") }}

build:
  script: cp -r bin "$PREFIX"
  dynamic_linking:
    binary_relocation: false

requirements:
  run:
    - libgrpc 1.78.1.*
    - libhiredis 1.3.*
    - libllvm21 21.1.8.*
    - libstdcxx >=16
    - openssl 3.*
    - prometheus-cpp 1.3.0.*
    - rocksdb 11.8.1.*

about:
  summary: A compile service for fused tensor operators
