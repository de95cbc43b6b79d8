/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds how two recordings of one sound lie against each other. */
#pragma once

#include "audioin.h"

#define ALIGN_MINUTES 5 /* by which either may start first */
#define MS_PER_SECOND 1e3

typedef struct {
  gboolean found; /* if not, the lag is 0 */
  double lag;     /* seconds by which the sound comes later in the recording; may be negative */
  double onset;   /* seconds into what was played, shortly before the first sound in both */
} Offset;

/* Fails if either is silent, or if they are the same recording. */
Offset align(const AudioFile *played, const AudioFile *recorded);

/* Searches the first half minute, with the recording read without a known drift. */
Offset align_again(const AudioFile *played, const AudioFile *recorded, double drift);

/* Warns if the sound comes just before it is played. `order` says which goes first. */
void warn_if_swapped(double lag, const char *order);
