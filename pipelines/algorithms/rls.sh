#!/usr/bin/env bash
# Plain recursive least squares, on the sparse plant.
#
#   pipelines/algorithms/rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
use_plugin

gst-launch-1.0 -m identtestsrc plant=sparse snr=20 samplesperbuffer=1500 num-buffers=1 "seed=${SEED:-1}" \
  ! rlsident taps=15 robust=false lambda=0.97 \
  initial-covariance=0.2 'initial-coefficients=<1,1,1,1,1,1,1,1,1,1,1,1,1,1,1>' \
  "$@" ! fakesink | "$CHECKOUT/pipelines/compare.py"
