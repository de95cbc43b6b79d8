/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Raw I/Q files: pairs of little-endian 32-bit floats, as GNU Radio's file sink writes them. */
#pragma once

#include "files.h"

#include <stdio.h>
#include <sysident.h>

#define IQ_PARTS 2

typedef struct {
  const char *name;
  FILE *file;
  guint64 frames;
  char *checksum; /* of its first frames, by which it is known again */
} Cf32;

/* Fails, and names the cause, unless the file looks like cf32. The checksum covers the start of a
 * file of `known` frames; 0 is this one's own. */
Cf32 cf32_open(const char *name, guint64 known);
void cf32_close(Cf32 *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cf32, cf32_close)

/* Fills `frames` frames, with silence after the end, and returns the number before it. */
gsize cf32_read(Cf32 *file, double *values, gsize frames);

/* As much as an excerpt holds. Free its values with g_free(). */
sysident_excerpt cf32_excerpt(Cf32 *file);

void cf32_append(const Output *output, const double *values, gsize frames);
