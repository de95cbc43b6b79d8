/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libsysident: real-time system identification. Include this header only.
 *
 * The library keeps no global state, does no I/O, and allocates only in its create calls and in
 * those that take a whole log or excerpt. One object may be used by one thread at a time; different
 * objects are independent. */
#pragma once

#include "sysident-base.h"
#include "sysident-features.h"
#include "sysident-fields.h"
#include "sysident-ident.h"
#include "sysident-log.h"
#include "sysident-regimes.h"

#ifdef SYSIDENT_HAVE_ECHO
#include "sysident-echo.h"
#endif
#ifdef SYSIDENT_HAVE_SIGNAL
#include "sysident-signal.h"
#endif
