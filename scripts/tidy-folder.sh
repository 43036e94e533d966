#!/bin/bash
# Runs clang-tidy on the sources of one folder: tidy-folder.sh BUILD FOLDER
#
# Nearly all its time goes into MLIR's headers, so the sources are read as one. For that, the names
# that are private to a file must differ within its folder.
set -euo pipefail

tidy=(clang-tidy-22 --quiet -p "$1")
others=()
for source in "$PWD/${2%/}"/*.cpp; do
  if grep -q 'using namespace llvm;' "$source"; then
    "${tidy[@]}" "$source" # its names would clash with MLIR's
  elif [ -z "${first:-}" ]; then
    first=$source
  else
    others+=("--extra-arg=-include$source")
  fi
done
"${tidy[@]}" "${others[@]}" "$first"
