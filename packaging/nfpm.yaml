name: gogpu
arch: ${ARCH}
version: ${VERSION}
section: devel
maintainer: The gogpu project
license: Apache-2.0
description: |
  nvcc wrapper that builds for a declared fleet of GPUs
  gogpu computes the architecture flags for the GPUs and drivers in gpu.toml,
  runs nvcc, and verifies that the output loads on each of them.
depends:
  - libc6
contents:
  - src: ${STAGE}/
    dst: /usr
    type: tree
    expand: true
