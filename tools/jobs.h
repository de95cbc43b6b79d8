/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The subcommands. */
#pragma once

#include "options.h"

extern const Job job_fit, job_regimes, job_response, job_cancel, job_apply;
