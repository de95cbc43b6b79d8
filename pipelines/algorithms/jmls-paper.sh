#!/usr/bin/env bash
# Chen, Bako and Lecoeuche's Table 1 on their three-mode plant, told the number of modes.
#
#   pipelines/algorithms/jmls-paper.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
use_plugin

gst-launch-1.0 -m identtestsrc plant=jmls samplesperbuffer=3000 num-buffers=1 "seed=${SEED:-1}" \
  ! jmlsident taps=1 'state-channels=<0,1>' modes=3 selection=relative-error \
  eta=1e-6 lambda=0.95 initial-covariance=10 \
  "$@" ! fakesink | "$CHECKOUT/pipelines/compare.py"
