/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Why nothing could be learnt from a stream. */
#pragma once

#include "api/identifier.h"

/* SYSIDENT_OK if something could. */
sysident_status si_diagnose(const sysident *ident, sysident_error *error);
