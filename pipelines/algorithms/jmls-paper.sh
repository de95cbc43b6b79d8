#!/usr/bin/env bash
# Chen, Bako and Lecoeuche's Table 1 on their three-mode plant, told the number of modes.
#
#   pipelines/algorithms/jmls-paper.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate jmls 3000 jmlsident modes=3 selection=relative-error eta=1e-6 lambda=0.95 \
  initial-covariance=10
