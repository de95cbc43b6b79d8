#!/usr/bin/env bash
# Least squares on the active terms alone, with the others held at exactly zero.
#
#   pipelines/algorithms/prune.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate sparse 1500 rlsident lambda=0.97 prune=true
