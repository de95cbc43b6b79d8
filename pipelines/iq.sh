#!/usr/bin/env bash
# Finds a complex baseband channel, as two real inputs and two real outputs, and prints its taps.
#
#   pipelines/iq.sh CAPTURE.wav [PROPERTY=VALUE...]
#
# The four channels are I and Q as sent, and I and Q as received. The properties are rlsident's;
# there are 8 taps unless they say otherwise.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 1)) || usage
need_files "$1"
read_properties "${@:2}"
use_plugin
make_scratch

launch_wav "$1" ! rlsident 'input-channels=<0,1>' 'output-channels=<2,3>' taps=8 "${PROPERTIES[@]}" \
  ! identlog location="$(quote "$SCRATCH/reports.jsonl")" ! fakesink
tail -n 1 "$SCRATCH/reports.jsonl" | python3 "$CHECKOUT/pipelines/iq_taps.py"
