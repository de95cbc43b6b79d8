#!/usr/bin/env bash
# Finds the path from the first channel of a WAV file (what was played) to its second (what was
# recorded), and prints it.
#
#   pipelines/identify.sh PROBE.wav MODEL.jsonl RESIDUAL.wav [PROPERTY=VALUE...]
#
# MODEL.jsonl gets every report, and RESIDUAL.wav what the path does not explain. The properties
# are rlsident's, such as taps=256.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 3)) || usage
need_files "$1"
keep_inputs "$2" "$1"
keep_inputs "$3" "$1"
read_properties "${@:4}"
use_plugin

launch_wav "$1" ! rlsident "${PROPERTIES[@]}" ! identlog ! identlog location="$(quote "$2")" \
  ! wavenc ! filesink location="$(quote "$3")"
