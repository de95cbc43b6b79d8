# shellcheck shell=bash
# What the demo, the algorithms' scripts and the tests' scripts share.

set -euo pipefail

CHECKOUT=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$(realpath -m "${SYSIDENT_BUILD:-$CHECKOUT/build}")

# Debian's and Ubuntu's names for what it takes to build the plugin and run these scripts.
# shellcheck disable=SC2034
PLUGIN_PACKAGES=(
  gcc libc6-dev meson ninja-build pkg-config
  libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev liborc-0.4-dev libjson-glib-dev
  libkissfft-dev libcsv-dev libcairo2-dev fonts-dejavu-core
  gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good
)

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment that opens the calling script, and exits with the status given, or 2.
usage() {
  local status=${1:-2}
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&$((status ? 2 : 1))
  exit "$status"
}

need_files() {
  local file
  for file; do
    [[ -r $file && ! -d $file ]] || die "cannot read the file '$file'"
  done
}

# Sets SCRATCH to a folder that is removed on exit.
make_scratch() {
  SCRATCH=$(mktemp -d)
  trap 'rm -rf "$SCRATCH"' EXIT
}

# Installs those of the packages that are missing. Without apt it leaves the build to name them.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing the missing packages: ${missing[*]}" >&2
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get -qq update >&2 || echo "Going on with the package lists at hand." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq --no-install-recommends install "${missing[@]}" >&2
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$output"$'\n'"'$*' failed"
}

# Makes the elements available: as they are if GStreamer finds them, or else by building them and
# the command in this checkout. It installs nothing.
use_plugin() {
  gst-inspect-1.0 rlsident &>/dev/null && return
  if [[ ! -f $BUILD/build.ninja ]]; then
    echo "Building in $BUILD" >&2
    quietly meson setup "$BUILD" "$CHECKOUT" -Dplugin=enabled -Dcommand=enabled
  fi
  quietly meson compile -C "$BUILD" gstsysident sysident:executable
  export GST_PLUGIN_PATH=$BUILD/gst${GST_PLUGIN_PATH:+:$GST_PLUGIN_PATH}
}

case ${1:-} in -h | --help) usage 0 ;; esac
