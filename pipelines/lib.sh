# shellcheck shell=bash
# What the scripts in this folder share. A script begins:
#
#   source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
#   (($# >= 1)) || usage
#   need_files "$1"
#   use_plugin
#   launch filesrc location="$(quote "$1")" ! wavparse ! rlsident ! identlog ! fakesink

set -euo pipefail

CHECKOUT=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$(realpath -m "${SYSIDENT_BUILD:-$CHECKOUT/build}")

# Debian's and Ubuntu's names for what it takes to build the plugin and run these scripts.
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

# keep_inputs OUTPUT INPUT...: refuses to write over a file that is being read.
keep_inputs() {
  local output=$1 input
  for input in "${@:2}"; do
    [[ ! $output -ef $input ]] || die "'$output' is also an input; give the output another name"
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

# Makes the elements available: as they are if GStreamer finds them, or else from this checkout.
use_plugin() {
  gst-inspect-1.0 rlsident &>/dev/null && return
  install_packages "${PLUGIN_PACKAGES[@]}"
  if [[ ! -f $BUILD/build.ninja ]]; then
    echo "Building in $BUILD" >&2
    quietly meson setup "$BUILD" "$CHECKOUT" -Dplugin=enabled
  fi
  quietly meson compile -C "$BUILD" gstsysident
  export GST_PLUGIN_PATH=$BUILD/gst${GST_PLUGIN_PATH:+:$GST_PLUGIN_PATH}
}

# Prints text so that gst-launch takes it as one property value, whatever it holds.
quote() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  # gst-launch reads on past a closing quote that follows a backslash, even an escaped one.
  if [[ $text == *\\ ]]; then
    printf '""'
    die "gst-launch cannot take a name that ends in a backslash: '$1'"
  fi
  printf '"%s"' "$text"
}

# Sets the array PROPERTIES to the user's NAME=VALUE arguments, each with its value quoted.
read_properties() {
  local property
  PROPERTIES=()
  for property; do
    [[ $property =~ ^[a-z][a-z0-9_-]*= ]] || die "'$property' is not of the form property=value"
    PROPERTIES+=("${property%%=*}=$(quote "${property#*=}")")
  done
}

# The same for a script that reads a log: csvparse's own go to the array CSV_PROPERTIES.
read_log_properties() {
  local property others=()
  read_properties "$@"
  CSV_PROPERTIES=()
  for property in "${PROPERTIES[@]}"; do
    case ${property%%=*} in
    rate | separator | encoding | decimal | missing | strict | *-line) CSV_PROPERTIES+=("$property") ;;
    *) others+=("$property") ;;
    esac
  done
  PROPERTIES=("${others[@]}")
}

# launch_wav FILE ! ELEMENT...: runs a pipeline on a WAV file of any sample format. The empty mask
# lets audioconvert take any number of channels, and keep their order.
launch_wav() {
  launch filesrc location="$(quote "$1")" ! wavparse \
    ! capssetter 'caps=audio/x-raw,channel-mask=(bitmask)0' ! audioconvert dithering=none "${@:2}"
}

# Runs a pipeline. Ctrl-C ends the stream in order, so files are finished and the last report made.
# The sinks do not preroll: gst-launch 1.22 can miss an early error, and then waits for that for ever.
launch() {
  local word words=()
  for word; do
    words+=("$word")
    [[ $word != fakesink && $word != filesink ]] || words+=(async=false)
  done
  gst-launch-1.0 --quiet --eos-on-shutdown "${words[@]}"
}

case ${1:-} in -h | --help) usage 0 ;; esac
