/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The trainer's one look inside the canceller. */
#pragma once

#include "sysident-echo.h"

/* The latest step's si_echo_pooled[SI_ECHO_FEATURES]. */
const float *trainer_tap(const sysident_echo *echo);
