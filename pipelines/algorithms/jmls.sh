#!/usr/bin/env bash
# jmlsident's defaults on the three-mode plant: it finds the number of modes itself.
#
#   pipelines/algorithms/jmls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
use_plugin

gst-launch-1.0 -m identtestsrc plant=jmls samplesperbuffer=3000 num-buffers=1 "seed=${SEED:-1}" \
  ! jmlsident taps=1 'state-channels=<0,1>' \
  "$@" ! fakesink | "$CHECKOUT/pipelines/compare.py"
