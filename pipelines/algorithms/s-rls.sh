#!/usr/bin/env bash
# Yazdanpanah and Diniz's S-RLS, which discards small coefficients from the update.
#
#   pipelines/algorithms/s-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate_sparse rlsident epsilon=0.015
