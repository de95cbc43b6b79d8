/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/silence.h"

#include "echo/echo.h"

/* Zeros for a quarter of a hop, about 1 ms, are no chance. */
#define SHORTEST_PER_HOP 4

typedef struct {
  size_t start, end;
} stretch;

/* The first at or after `from`; empty if there is none. */
static stretch next_silence(const si_echo_plan *plan, const double *delayed, size_t from) {
  const size_t length = si_echo_delayed_length(plan), shortest = plan->hop / SHORTEST_PER_HOP;
  for (size_t probe = from + shortest - 1; probe < length; probe += shortest) {
    if (delayed[probe] != 0)
      continue;
    stretch found = {probe, probe};
    while (found.start > from && delayed[found.start - 1] == 0)
      found.start--;
    while (found.end < length && delayed[found.end] == 0)
      found.end++;
    if (found.end - found.start >= shortest)
      return found;
  }
  return (stretch){0, 0};
}

bool si_echo_silence_has_edge(const si_echo_plan *plan, const double *delayed) {
  const stretch found = next_silence(plan, delayed, 0);
  return found.end > 0 && found.end - found.start < si_echo_delayed_length(plan);
}

void si_echo_silence_spare(const si_echo_plan *plan, const double *delayed, float *removed) {
  const size_t hop = plan->hop;
  for (stretch found = next_silence(plan, delayed, 0); found.end > 0;
       found = next_silence(plan, delayed, found.end))
    for (size_t n = found.start > hop ? found.start : hop; n < found.end && n < 2 * hop; n++)
      removed[n - hop] = 0;
}
