/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* After a splice, the microphone y either holds the echo d of what was played before it, or does
 * not. The likelihood ratio test between the two, in white noise, accepts d while
 *
 *   sum since the splice of y^2 - (y - d)^2 > 0
 *
 * Either way, what is left for the filter is the echo of a reference that starts at the splice. */
#include "echo/splice.h"

const float *si_echo_splice_subtract(si_echo_splice *splice, float *hop, size_t length) {
  if (splice->next == splice->hops)
    return NULL;
  const float *echo = splice->echo + length * splice->next++;
  for (size_t i = 0; i < length; i++)
    splice->reduction += (2.0 * hop[i] - echo[i]) * echo[i];
  if (!(splice->reduction > 0))
    return NULL;
  for (size_t i = 0; i < length; i++)
    hop[i] -= echo[i];
  return echo;
}

void si_echo_splice_archive(si_echo_splice *splice, const si_echo_plan *plan, si_archive *archive) {
  si_archive_count(archive, &splice->hops, plan->span / plan->hop);
  si_archive_count(archive, &splice->next, splice->hops);
  const size_t used = (size_t)splice->next * plan->hop;
  if (!archive->failed)
    si_archive_floats(archive, splice->echo + used, (size_t)splice->hops * plan->hop - used);
  si_archive_real(archive, &splice->reduction);
}
