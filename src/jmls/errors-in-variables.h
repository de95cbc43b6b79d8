/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An errors-in-variables test. Between clicks or steps, the recorded input is noise that the plant
 * never saw. The true model passes that noise on, so a model that ignores the input fits those
 * frames better, and they are most of the frames. The likelihood would prefer it. With
 *
 *   s(t) = (y(t) - y(t-1))^2 / the mode's variance
 *
 * a mode is idle if s is on average little more than its noise gives, and an event is a frame of
 * the mode with a large s. One line that predicts all the events beats any number of modes that
 * miss some or share them out. An idle mode is needless if another explains its frames and more.
 *
 * The latest E step must have been of the mixture that is passed, and k is a mode of that. */
#pragma once

#include "jmls/snapshot.h"

/* An event is a step of the target that is ten deviations high. */
#define SI_EVENT_VARIANCES 100

bool si_is_idle(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k);

/* Whether the mode with the most frames is idle, and does not predict all the events. */
bool si_idle_mode_misses_events(const si_snapshot *snapshot, const si_mixture *mixture);

/* Whether there are events, and that mode predicts every one. */
bool si_predicts_all_events(const si_snapshot *snapshot, const si_mixture *mixture);

/* Whether the mode holds only the frames in which another mode's system rests. */
bool si_fits_only_input_noise(si_snapshot *snapshot, const si_mixture *mixture, unsigned k);
