#!/bin/bash
# emulate-arm.sh ROOT COMMAND...
# Runs a command where AArch64 programs start under qemu, with the libraries in ROOT, and where `cc`
# compiles for them. That holds only inside a namespace of the command's own, and needs Linux 6.7.
set -euo pipefail

QEMU_LD_PREFIX=$(realpath "$1")
shift
# Pointer authentication and SVE are slow to emulate, and no kernel uses them.
export QEMU_LD_PREFIX QEMU_CPU=${QEMU_CPU:-max,pauth=off,sve=off,sme=off}
# In MiB. The compiler's translated code overflows the default, which only newer qemus can raise.
export QEMU_TB_SIZE=1536

compilers=$QEMU_LD_PREFIX/compilers
mkdir -p "$compilers"
ln -sf /usr/bin/aarch64-linux-gnu-gcc "$compilers/cc"
ln -sf /usr/bin/aarch64-linux-gnu-g++ "$compilers/c++"
export PATH=$compilers:$PATH

exec unshare --map-root-user --mount bash -ec '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  grep ^: /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
  exec "$@"' - "$@"
