#!/usr/bin/env bash
# Chen, Bako and Lecoeuche's weighted RLS, with gross errors in a third of the frames.
#
#   pipelines/algorithms/w-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
use_plugin

gst-launch-1.0 -m identtestsrc plant=outliers samplesperbuffer=1500 num-buffers=1 "seed=${SEED:-1}" \
  ! rlsident taps=1 'output-channels=<3,4,5>' eta=1e-6 lambda=0.95 initial-covariance=10 \
  "$@" ! fakesink | "$CHECKOUT/pipelines/compare.py"
