/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Between a complex model as users see it, and the real one that the engines work on, whose terms
 * and targets come in pairs (kernels/shape.h). */
#pragma once

#include "api/identifier.h"

/* Takes room for what the engine reads out, and gives it its start. */
void si_complex_place(sysident *ident, si_arena *arena);

/* Writes the user's model, from what the engine has read out. */
void si_complex_fold(const sysident *ident, const si_model_buffers *real, si_model_buffers *model);
