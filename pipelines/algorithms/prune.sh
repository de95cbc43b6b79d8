#!/usr/bin/env bash
# Least squares on the active terms alone, with the others held at exactly zero.
#
#   pipelines/algorithms/prune.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
use_plugin

gst-launch-1.0 -m identtestsrc plant=sparse snr=20 samplesperbuffer=1500 num-buffers=1 "seed=${SEED:-1}" \
  ! rlsident taps=15 lambda=0.97 prune=true \
  "$@" ! fakesink | "$CHECKOUT/pipelines/compare.py"
