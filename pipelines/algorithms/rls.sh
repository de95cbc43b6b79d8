#!/usr/bin/env bash
# Plain recursive least squares, on the sparse plant.
#
#   pipelines/algorithms/rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate_sparse rlsident
