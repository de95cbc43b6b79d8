/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An errors-in-variables test. Between clicks or steps, the recorded input is noise that the plant
 * never saw. The true model passes that noise on, so a model that ignores the input fits those
 * frames better, and they are most of the frames. The likelihood would prefer it. With
 *
 *   s(t) = (y(t) - y(t-1))^2 / the mode's variance
 *
 * a mode is idle if s is on average little more than its noise gives, and an event is a frame of
 * the mode with a large s. A mode that predicts clearly more events beats an idle one, and one
 * that predicts them all beats any number of modes that share them out.
 *
 * The latest E step must have been of the mixture that is passed, and k is a mode of that. */
#pragma once

#include "jmls/snapshot.h"

/* How much happens in a mode's frames. */
typedef struct {
  bool idle;     /* its targets move little more than its noise does */
  double events; /* large steps of theirs that it predicts */
  double missed; /* and those that it leaves to other modes, or as outliers */
} si_activity;

si_activity si_activity_of(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k);

/* Whether the mode with the most frames is idle, and does not predict all the events. */
bool si_idle_mode_misses_events(const si_snapshot *snapshot, const si_mixture *mixture);

/* Whether there are events, and the first mode predicts every one. */
bool si_predicts_all_events(const si_snapshot *snapshot, const si_mixture *mixture);

/* Against a rival that is one idle mode, events count for more than scores. Returns 1 if they speak
 * for the mixture, -1 if for the rival, and 0 if the scores are to decide. */
int si_activity_precedence(const si_snapshot *snapshot, const si_mixture *mixture,
                           si_activity rival, bool under_excited);

/* Whether the mode holds only the frames between another mode's events. */
bool si_fits_only_input_noise(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k);
