#!/bin/bash
# unpack-packages.sh MACHINE FOLDER PACKAGE...
# Unpacks Debian's packages for x86_64 or aarch64, and all that they need, into a new folder. apt
# gets a state of its own, so this needs no privileges and leaves the system as it is.
set -euo pipefail

case $1 in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) echo "$0: '$1' is neither x86_64 nor aarch64" >&2; exit 1 ;;
esac
folder=$2
shift 2

mkdir -p "$(dirname "$folder")"
state=$(realpath "$(mktemp -d "$folder.XXXXXX")")
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial "$state/root"
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
  -o Dir::State::Lists="$state/lists" -o Dir::State::Status="$state/status" -o Dir::Cache="$state"
  -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends "$@"
for package in "$state"/archives/*.deb; do
  dpkg-deb --extract "$package" "$state/root"
done
# An absolute link would lead out of the folder.
find "$state/root" -type l -lname '/*' | while read -r link; do
  ln -sfnr "$state/root$(readlink "$link")" "$link"
done
mv -T "$state/root" "$folder"
