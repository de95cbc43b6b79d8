/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parts of the canceller that work on vectors, as one translation unit. It is compiled once for
 * each instruction set, and exports only the table at the end of canceller.c. */
#define SI_ECHO_LOCAL static

// NOLINTBEGIN(bugprone-suspicious-include)
#include "echo/bank.c"
#include "echo/block-covariance.c"
#include "echo/canceller.c"
#include "echo/correlator.c"
#include "echo/crosstalk.c"
#include "echo/dc-echo.c"
#include "echo/delay.c"
#include "echo/detector.c"
#include "echo/drift.c"
#include "echo/frame-ring.c"
#include "echo/frame.c"
#include "echo/image.c"
#include "echo/limiter.c"
#include "echo/near-end.c"
#include "echo/network.c"
#include "echo/observer.c"
#include "echo/packing.c"
#include "echo/path-change.c"
#include "echo/path.c"
#include "echo/pools.c"
#include "echo/postfilter.c"
#include "echo/reference.c"
#include "echo/response.c"
#include "echo/rumble.c"
#include "echo/selective-update.c"
#include "echo/subband-kalman.c"
// NOLINTEND(bugprone-suspicious-include)
