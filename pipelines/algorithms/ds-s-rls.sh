#!/usr/bin/env bash
# S-RLS that learns only from the frames whose error is large.
#
#   pipelines/algorithms/ds-s-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
use_plugin

gst-launch-1.0 -m identtestsrc plant=sparse snr=20 samplesperbuffer=1500 num-buffers=1 "seed=${SEED:-1}" \
  ! rlsident taps=15 epsilon=0.015 gamma-bar=0.2236 robust=false lambda=0.97 \
  initial-covariance=0.2 'initial-coefficients=<1,1,1,1,1,1,1,1,1,1,1,1,1,1,1>' \
  "$@" ! fakesink | "$CHECKOUT/pipelines/compare.py"
