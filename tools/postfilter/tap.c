/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tap.h"

#include "echo/echo.h"

const float *trainer_tap(const sysident_echo *echo) {
  return echo->kernels->read_features(echo->canceller);
}
