/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What was played and what was recorded, from two files or from the channels of one. */
#pragma once

#include "align.h"
#include "options.h"
#include "runner.h"

#include <sysident.h>

typedef struct {
  AudioFile played, recorded;
  gboolean one_file;
  guint rate; /* the lower of the two */
  Offset offset;
  double drift;    /* the share by which the recording runs long; it is read without that */
  double *offsets; /* of each recorded channel; and without these */
} Pair;

/* Takes the files from the options, and aligns them. */
Pair *pair_new(const Options *options);
void pair_free(Pair *pair);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

/* Streams frames that hold the played channels at start + t, and then the recorded ones at
 * start + lag + t, until the recording ends or what was played has been over for `ring_out`. */
void pair_feed(const Pair *pair, Runner *runner, gint64 start, gint64 lag, gsize ring_out);

/* Enough to find a drift or a length in: 20 s at 48 kHz. */
#define PAIR_SEARCH_FRAMES (1 << 20)

/* Up to `most` frames from the sound's onset on, as far as is worth holding in memory, with the
 * recording `lag` later. TRUE if that is all there is. Free the values of both with g_free(). */
gboolean pair_excerpts(const Pair *pair, gint64 lag, gsize most, sysident_excerpt *played,
                       sysident_excerpt *recorded);
