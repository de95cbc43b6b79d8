/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Public recordings and logs. They may not be redistributed, so tests find them in the folder that
 * SYSIDENT_DATA names, and skip without it. Names are relative to that folder. A file that is
 * missing from it, or unreadable, ends the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  double *samples; /* the caller frees it */
  size_t length;
  unsigned rate;
} recording;

/* False, with the running case marked as skipped, if the folder is not set. */
bool have_recordings(void);

/* A mono WAV of 16-bit or float samples, resampled to `rate` unless that is 0. */
recording load_wav(const char *name, unsigned rate);

/* Every number in a text file after `skip_lines` lines, in order. */
recording load_numbers(const char *name, unsigned skip_lines);

/* Band-limited interpolation: out[k] is the signal at position k * step. */
recording resample(const recording *signal, double step);
