/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes the DC offset off one channel, a hop at a time. All zeros is a fresh start. */
#pragma once

#include "echo/plan.h"
#include "util/archive.h"

enum {
  /* About 20 ms, over which hum and the lowest voices average out. */
  SI_ECHO_DC_HOPS = 4,
};

typedef struct {
  double once, twice; /* the mean, after each pole of a low-pass filter */
  double swing;       /* its variance about `once` */
  double weight;      /* hops in the memory */
} si_echo_trend;

typedef struct {
  double means[SI_ECHO_DC_HOPS], powers[SI_ECHO_DC_HOPS]; /* of the latest hops */
  unsigned newest, held;
  si_echo_trend trend;
  double offset;
  double offset_variance; /* the variance of `offset` */
} si_echo_dc;

/* The samples must be finite. */
void si_echo_dc_remove(si_echo_dc *dc, const si_echo_plan *plan, float *hop, size_t length);

void si_echo_dc_archive(si_echo_dc *dc, si_archive *archive);
