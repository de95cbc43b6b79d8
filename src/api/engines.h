/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which engine serves which settings. */
#pragma once

#include "engine/engine.h"

/* Picks the engine for a job whose layout and parameters are resolved. */
sysident_status si_engine_choose(const si_job *job, sysident_engine asked,
                                 const si_engine_class **class, sysident_error *error);

/* Whether an engine that is running can go on with these parameters. */
sysident_status si_engine_accepts(const si_engine_class *class, const sysident_layout *layout,
                                  const si_params *params, sysident_error *error);
