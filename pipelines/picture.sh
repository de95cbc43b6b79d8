#!/usr/bin/env bash
# Draws the path from the first channel of a WAV file to its second.
#
#   pipelines/picture.sh PROBE.wav PICTURE.png [PROPERTY=VALUE...]
#
# The properties are rlsident's, such as taps=256.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 2)) || usage
need_files "$1"
keep_inputs "$2" "$1"
read_properties "${@:3}"
use_plugin

launch_wav "$1" ! rlsident "${PROPERTIES[@]}" ! identscope final-only=true \
  ! pngenc ! filesink location="$(quote "$2")"
