/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the library does to every field of a model. */
#pragma once

#include "engine/engine.h"
#include "sysident-fields.h"

/* A field of type REALS. */
static inline const double **si_field_reals(const sysident_field *field,
                                            const sysident_model *model) {
  return sysident_field_at(field, model);
}

static inline size_t si_field_count(const sysident_field *field, const sysident_model *model) {
  return sysident_field_shape(field, model, true).count;
}

/* Points a start at copies of its arrays and its state. */
void si_model_keep(sysident_model *start, si_arena *arena);

/* Takes room for the arrays of a model with the sizes of `largest`. */
void si_model_place(si_model_buffers *buffers, const sysident_model *largest, bool switching,
                    si_arena *arena);

/* Makes `model` a view of what an engine has written. */
void si_model_view(sysident_model *model, const si_model_buffers *buffers);
