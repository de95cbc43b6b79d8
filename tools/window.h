/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the lags over which a response is fitted. */
#pragma once

#include "pair.h"

/* Above this many regressors the long engine fits a file sooner, and has a prior of its own. */
#define WINDOW_MOST_EXACT 256

/* Most rooms have died away by then. The rough estimate is not trusted beyond: it takes a cough in
 * a sweep for a long tail. */
#define WINDOW_ROOM_SECONDS 1.0

/* Lags are frames by which the recording's file is later than the played one. */
typedef struct {
  gint64 origin; /* where the saved response starts: 0, unless the files did not start together */
  gint64 first;
  guint taps;
  double energy; /* of a played channel, in the excerpt that was looked at; 0 if none was */
  gint64 period; /* of what was played, from which on lags cannot be told apart */
  gint64 span;   /* the length of the rough estimate, */
  double lost;   /* and the share of its energy that the taps leave out */
} Window;

/* Fails if the response is too long to fit, unless the user has set a length. */
Window window_choose(const Pair *pair, const Options *options);

/* To so many taps, as far as the limit and the recording allow. FALSE if it has not grown. */
gboolean window_lengthen(Window *window, const Pair *pair, guint taps);

/* For a response that ends after so many taps. FALSE if that saves less than half of them. */
gboolean window_shorten(Window *window, gsize taps);

/* `unexplained` is the share of the recording's power that the fit has left. */
void window_warn_if_short(const Window *window, const Pair *pair, double unexplained);

gboolean window_length_is_given(const Options *options);
