#!/usr/bin/env bash
# Yazdanpanah and Diniz's l0-RLS, which pulls small coefficients towards zero.
#
#   pipelines/algorithms/l0-rls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate_sparse rlsident beta=5
