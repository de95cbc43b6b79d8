#!/usr/bin/env bash
# l0-RLS that learns only from the frames whose error is large.
#
#   pipelines/algorithms/ds-l0-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate_sparse rlsident beta=5 gamma-bar=0.2236
