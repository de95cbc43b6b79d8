/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "sysident-echo.h"

/* Makes a canceller forget everything, and teaches it response[microphone][reference][length].
 * It fails only for lack of memory, and has then changed nothing. */
sysident_status si_echo_retrain(sysident_echo *echo, const double *response, size_t length,
                                sysident_error *error);
