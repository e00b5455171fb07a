# `./dev package` builds the wheel first. Its programs bring their own libraries, so that they tie an
# environment to no version of protobuf or Abseil.
package:
  name: opkiln
  version: ${{ env.get("OPKILN_VERSION") }}

source:
  path: ${{ env.get("OPKILN_STAGE") }}

build:
  script: cp -r bin lib "$PREFIX"
  dynamic_linking:
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.28

about:
  summary: A compile service for fused tensor operators
