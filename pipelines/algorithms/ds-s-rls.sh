#!/usr/bin/env bash
# S-RLS that learns only from the frames whose error is large.
#
#   pipelines/algorithms/ds-s-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate_sparse rlsident epsilon=0.015 gamma-bar=0.2236
