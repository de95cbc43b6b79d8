/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The object behind the public calls. */
#pragma once

#include "echo/canceller.h"
#include "echo/dc.h"
#include "echo/monitor.h"
#include "echo/splice.h"

/* The reference is cut into frames apart from the microphones, so that it can move against them. */
typedef struct {
  unsigned hop; /* samples from its latest frame to its next: the plan's, or one more or less */
  unsigned gathered; /* of those */
  unsigned age;      /* `gathered` at the microphones' latest frame */
} si_echo_framing;

struct sysident_echo {
  si_echo_plan plan;
  sysident_echo_settings settings; /* that it was made with */
  sysident_echo_tuning tuning;
  const si_echo_kernels *kernels;
  si_echo_canceller *canceller;
  si_echo_samples samples;
  si_echo_dc microphone_dc[SYSIDENT_ECHO_MAX_MICROPHONES];
  si_echo_dc reference_dc[SYSIDENT_ECHO_MAX_REFERENCES];
  double *delayed; /* [microphone][size + hop]: the latency's worth, then the hop being gathered */
  unsigned gathered;
  si_echo_framing reference;
  si_echo_splice splices[SYSIDENT_ECHO_MAX_MICROPHONES];
  double *scratch; /* [microphone][reference][span] */
  double microphone_energy, output_energy;
  si_echo_monitor monitor;
  void *memory;
};

static inline size_t si_echo_delayed_length(const si_echo_plan *plan) {
  return plan->size + plan->hop;
}
