/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* When `prune` selects its terms again. Time counts the frames that were learnt from. */
#pragma once

#include <stdbool.h>

typedef struct {
  double age;
  double selected_at;
  double cost;    /* of the last selection, in frames */
  double paid_at; /* when the selections so far will have been paid for */
} si_schedule;

typedef enum {
  SI_CALM,
  SI_WARY,    /* the errors are raised, which may be noise or a new tap */
  SI_ALARMED, /* the choice is known to be wrong */
} si_concern;

/* Selections fall on epoch updates, which a short memory needs more often. A power of 2. */
unsigned si_schedule_longest_epoch(unsigned terms, double memory);

bool si_schedule_is_due(const si_schedule *schedule, unsigned terms, double lambda,
                        si_concern concern);

/* Notes a selection that took this many sweeps. */
void si_schedule_charge(si_schedule *schedule, unsigned terms, unsigned sweeps);
