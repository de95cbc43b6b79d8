/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts a log's rows in order of time, and settles rows that share a time. */
#pragma once

#include "sysident-log.h"

typedef struct {
  double time;
  uint32_t row;
  uint32_t run;  /* of rows whose times do not fall, as the log has them */
  bool repeat;   /* the entry before stands for this one too */
  bool restarts; /* it does not follow the entry before, whatever their times */
} si_entry;

/* Fills entries[log->rows], and returns how many there are. Their times never fall. */
size_t si_chronology(const sysident_log *log, si_entry *entries, sysident_tidying *tidying);

/* The step, among those above 0, that `share` of them are shorter than. 0 if there is none. */
double si_step_quantile(const si_entry *entries, size_t count, double share);
