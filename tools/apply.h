/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What sysident apply runs, and its three kinds of input. */
#pragma once

#include "figure.h"
#include "filter.h"
#include "levels.h"

typedef struct {
  GstSysidentModel *model; /* NULL for a response */
  /* The model runs in its element, one step ahead, and needs the measured outputs. */
  gboolean in_element;
  const GstStructure *report; /* that the model was read from */
} Saved;

/* What was written. */
typedef struct {
  guint64 frames;
  guint channels;
} Written;

/* All write --save, and --plot if that is given. */
Written apply_to_audio(const Options *options, const Saved *saved);
Written apply_to_log(const Options *options, const Saved *saved);
Written apply_to_iq(const Options *options, const Saved *saved);
