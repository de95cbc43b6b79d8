/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fields of sysident_layout and sysident_model as tables, under the names that reports give
 * them. A program that stores or shows models through these needs no change when a field is added.
 * It must pass over types that it does not know. */
#pragma once

#include "sysident-ident.h"

#define SYSIDENT_MAX_RANK 3

typedef enum {
  SYSIDENT_FIELD_COUNT,    /* unsigned */
  SYSIDENT_FIELD_INDEX,    /* int */
  SYSIDENT_FIELD_TOTAL,    /* uint64_t */
  SYSIDENT_FIELD_BOOL,     /* bool */
  SYSIDENT_FIELD_REAL,     /* double */
  SYSIDENT_FIELD_CHANNELS, /* sysident_channels */
  SYSIDENT_FIELD_BOOLS,    /* const bool *, row-major; may be NULL */
  SYSIDENT_FIELD_REALS,    /* const double *, likewise */
  SYSIDENT_FIELD_BYTES,    /* sysident_bytes */
} sysident_field_type;

typedef enum {
  SYSIDENT_AXIS_NONE,
  SYSIDENT_AXIS_MODE, /* only a switching model has this one */
  SYSIDENT_AXIS_TARGET,
  SYSIDENT_AXIS_REGRESSOR,
  SYSIDENT_AXIS_INPUT,
  SYSIDENT_AXIS_POLE,
  SYSIDENT_AXIS_LAG,  /* of the noise model */
  SYSIDENT_AXIS_BAND, /* of the coherence */
  SYSIDENT_AXIS_ONE,  /* a single value that may be absent; it adds nothing to the rank */
} sysident_axis;

enum {
  SYSIDENT_FIELD_REQUIRED = 1 << 0,  /* every stored model has it */
  SYSIDENT_FIELD_START = 1 << 1,     /* an array that a start is read from */
  SYSIDENT_FIELD_RESUME = 1 << 2,    /* the same, but only sysident_read_state() fills it */
  SYSIDENT_FIELD_SWITCHING = 1 << 3, /* only a switching model has it */
  SYSIDENT_FIELD_SINGLE = 1 << 4,    /* only a model that does not switch has it */
  SYSIDENT_FIELD_PLANT = 1 << 5,     /* only a small model with inputs and feedback has it */
  SYSIDENT_FIELD_LONG = 1 << 6,      /* only the long engine gives it */
  SYSIDENT_FIELD_COMPLEX = 1 << 7,   /* only a complex model has it */
};

typedef struct {
  const char *name;
  sysident_field_type type;
  size_t offset; /* in its struct */
  unsigned flags;
  sysident_axis axes[SYSIDENT_MAX_RANK];
  const char *description; /* of a layout's field */
} sysident_field;

/* NULL past the last. The layout's `channels` is not listed: it belongs to the stream. */
SYSIDENT_API const sysident_field *sysident_layout_field(unsigned index);
SYSIDENT_API const sysident_field *sysident_model_field(unsigned index);

/* Where a field is in `object`, which is a layout or a model. */
SYSIDENT_API void *sysident_field_at(const sysident_field *field, const void *object);

/* A single value as a number, the length of a list of channels, or 0 for the other types. Two
 * layouts fit the same models if these agree in all their fields. */
SYSIDENT_API double sysident_field_number(const sysident_field *field, const void *object);

typedef struct {
  unsigned rank;
  unsigned lengths[SYSIDENT_MAX_RANK];
  size_t count; /* their product */
} sysident_shape;

SYSIDENT_API sysident_shape sysident_field_shape(const sysident_field *field,
                                                 const sysident_model *model, bool switching);
