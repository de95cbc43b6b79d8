/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the lags over which a response is fitted. */
#pragma once

#include "pair.h"

/* Lags are frames by which the recording's file is later than the played one. */
typedef struct {
  gint64 origin; /* where the saved response starts: 0, unless the files did not start together */
  gint64 first;
  guint taps;
  double energy; /* of a played channel, in the excerpt that was looked at; 0 if none was */
} Window;

/* Fails if the response is too long to fit, unless the user has set a length. */
Window window_choose(const Pair *pair, const Options *options);

gboolean window_length_is_given(const Options *options);
