/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident response --iq: a radio channel or its equaliser, from two cf32 files. */
#pragma once

#include "options.h"

/* An equaliser's phase and target-delay are for the samples that follow its capture. These fields
 * of its report let it run on the capture itself. */
#define CAPTURE_CHECKSUM "capture-checksum"
#define CAPTURE_FRAMES "capture-frames"
#define CAPTURE_DELAY "capture-delay"
/* The capture's last frames, as [frame][I, Q]: the filter's history for the samples that follow. */
#define CAPTURE_TAIL "capture-tail"

void radio_run(const Options *options);
