/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs one element on frames of doubles. It works in threads of its own, so push a chunk ahead of
 * what is pulled. */
#pragma once

#include "pipeline.h"

/* Long enough to make a buffer's cost vanish and to cover any element's latency. */
#define CHUNK_FRAMES 8192

typedef struct Runner Runner;

/* Takes the element. `on_report` may be NULL; it is called from runner_pull(). */
Runner *runner_new(GstElement *element, ReportFunc on_report, gpointer user_data);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* Feeds a pad. Inputs are numbered from 0 as they are added. `names` is NULL for audio. */
void runner_add_input(Runner *runner, const char *pad, guint rate, guint channels,
                      const char *const *names);
void runner_start(Runner *runner);

void runner_push(Runner *runner, guint input, const double *values, gsize frames);
void runner_end(Runner *runner);

/* Waits for `frames` frames, and returns fewer only at the end. `values` may be NULL. */
gsize runner_pull(Runner *runner, double *values, gsize frames, guint channels);

/* Ends the inputs, and drops all further output. */
void runner_finish(Runner *runner);

/* Copies the first `channels` values of each frame between frames of different widths. */
void copy_channels(const double *from, guint from_width, double *to, guint to_width, guint channels,
                   gsize frames);
