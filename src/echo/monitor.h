/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Watches the two signals for the reasons why no echo is cancelled. It has no effect on the output,
 * and is not saved. */
#pragma once

#include "echo/plan.h"
#include "signal/offset.h"

typedef struct {
  const si_echo_plan *plan;
  si_offset_search search;
  unsigned factor;           /* of the decimation */
  size_t block;              /* decimated frames between searches */
  double *played, *recorded; /* the latest blocks, decimated */
  size_t frames;             /* that the newest block stands for so far */

  size_t missing;              /* frames since a reference was last given */
  double silence, sound;       /* seconds of reference */
  double energy, difference;   /* of the reference, and of the microphone less the reference */
  double delay;                /* ms, as the latest search to succeed found it */
  unsigned agreed;             /* searches that have found it */
  double microphone, residual; /* energies before the latest sysident_echo_take_erle() */
} si_echo_monitor;

void si_echo_monitor_place(si_echo_monitor *monitor, const si_echo_plan *plan, si_arena *arena);

/* Starts afresh. The totals leave out the energies that are still to be taken. */
void si_echo_monitor_restart(si_echo_monitor *monitor, double microphone, double residual);

/* Drops the audio, which the next frames do not follow. */
void si_echo_monitor_interrupt(si_echo_monitor *monitor);

/* Takes a hop of the first microphone and of the references, which lie a window apart. True when a
 * search is due. */
bool si_echo_monitor_observe(si_echo_monitor *monitor, const float *microphone,
                             const float *references);

/* `found` says that the canceller has the echo, which spares the search. */
void si_echo_monitor_search(si_echo_monitor *monitor, bool found);

/* All but erle_total. */
sysident_echo_status si_echo_monitor_status(const si_echo_monitor *monitor, bool found);
