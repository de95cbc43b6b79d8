#!/usr/bin/env bash
# Runs the sparse experiment of Yazdanpanah and Diniz through rlsident, draws the learning curves
# and prints the steady errors and update rates.
#
#   pipelines/learning-curves.sh PICTURE [RUNS]
#
# PICTURE's ending gives its format: .png, .svg or .pdf. The curves are means of RUNS runs (100).
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# == 1 || $# == 2)) || usage
[[ $1 =~ \.(png|svg|pdf)$ ]] || die "the picture's name must end in .png, .svg or .pdf: '$1'"
[[ -d $(dirname -- "$1") ]] || die "there is no folder for '$1'"
[[ ${2:-100} =~ ^[1-9][0-9]{0,3}$ ]] || die "RUNS must be a number from 1 to 9999, not '$2'"

install_packages python3-numpy python3-matplotlib
use_plugin
/usr/bin/python3 "$CHECKOUT/pipelines/learning-curves.py" "$1" "${2:-100}"
