#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test.
#
#   tests/run.sh [MESON-OPTION...]
#
# SYSIDENT_BUILD names another build folder than build/. SYSIDENT_DATA names the folder of public
# recordings; the tests that need it are skipped without it.
source "$(dirname "${BASH_SOURCE[0]}")/../pipelines/lib.sh"

install_packages "${PLUGIN_PACKAGES[@]}" \
  g++ git xz-utils locales man-db time alsa-utils sox jq libspeexdsp-dev \
  pulseaudio pipewire wireplumber gstreamer1.0-pipewire \
  python3-numpy python3-scipy python3-matplotlib python3-soundfile \
  python3-gst-1.0 gir1.2-gst-plugins-base-1.0

options=(-Dplugin=enabled -Decho=enabled -Dcsv=enabled -Dscope=enabled -Dcommand=enabled
  -Dtests=enabled "$@")
[[ ! -f $BUILD/build.ninja ]] || options+=(--reconfigure)
echo "Building in $BUILD"
quietly meson setup "$BUILD" "$CHECKOUT" "${options[@]}"
quietly meson compile -C "$BUILD"

status=0
meson test -C "$BUILD" --print-errorlogs || status=$?
python3 "$CHECKOUT/tests/support/count_results.py" "$BUILD/meson-logs/testlog.json"
exit "$status"
