/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "echo/plan.h"
#include "util/archive.h"

/* The echo that one microphone has yet to hear of what was played before a splice. */
typedef struct {
  float *echo;         /* [span], from the splice on */
  unsigned hops, next; /* in `echo`, and the next one to use */
  double reduction;    /* of the microphone's energy so far, had all of it been subtracted */
} si_echo_splice;

/* Takes the microphone's next hop. If the echo seems to be in it, subtracts it there and returns
 * it; otherwise returns NULL. */
const float *si_echo_splice_subtract(si_echo_splice *splice, float *hop, size_t length);

void si_echo_splice_archive(si_echo_splice *splice, const si_echo_plan *plan, si_archive *archive);
