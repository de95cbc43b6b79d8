/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Seeded logs of sensors whose noise is not white and Gaussian, with their true count of modes. */
#pragma once

#include "signals.h"

typedef struct {
  size_t row;
  double u;    /* the input; a reading may replace it */
  double past; /* the reading's own state, from 0 */
  si_random random;
} sensor_state;

typedef struct {
  const char *name;
  double (*read)(sensor_state *state, double size);
  double size;
  size_t rows;
  sysident_layout layout; /* but for the channels and the constant */
  unsigned modes;
  bool given; /* the count is */
} sensor;

extern const sensor sensors[];
extern const size_t sensor_count;

/* Frames of (u, y), or of y alone if there are no taps. Fills in the whole layout. */
stream read_sensor(const sensor *source, uint64_t seed, sysident_layout *layout);

/* Prints how often `count` gets each sensor's modes right. Fails if that is under 97% of all the
 * runs, or if more than two and a tenth of one sensor's runs are wrong. */
void expect_right_counts(unsigned (*count)(const sysident_layout *layout, stream s, unsigned given),
                         unsigned runs);
