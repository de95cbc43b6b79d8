/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For benchmarks only. Tests never look at a clock. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* CPU seconds that this thread has used, which other load on the machine hardly changes. */
static inline double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Shortest first. */
static inline void sort_times(double *seconds, size_t count) {
  qsort(seconds, count, sizeof(double), compare_times);
}
