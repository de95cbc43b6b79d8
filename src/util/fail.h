/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "sysident-base.h"

/* Fills `error`, which may be NULL, and returns `status`. */
sysident_status si_fail(sysident_error *error, sysident_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
