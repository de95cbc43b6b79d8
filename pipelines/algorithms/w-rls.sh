#!/usr/bin/env bash
# Chen, Bako and Lecoeuche's weighted RLS, with gross errors in a third of the frames.
#
#   pipelines/algorithms/w-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate outliers 1500 rlsident eta=1e-6 lambda=0.95 initial-covariance=10
