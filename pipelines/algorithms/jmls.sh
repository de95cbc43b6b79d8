#!/usr/bin/env bash
# jmlsident's defaults on the three-mode plant: it finds the number of modes itself.
#
#   pipelines/algorithms/jmls.sh [PROPERTY=VALUE...]
source "$(dirname "${BASH_SOURCE[0]}")/simulate.sh"

simulate jmls 3000 jmlsident
