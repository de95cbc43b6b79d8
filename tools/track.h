/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each coefficient against time, from a fit that forgets. */
#pragma once

#include "figure.h"
#include "identify.h"

typedef struct Track Track;

/* The log and the structure must outlast it. If the log is `one_of_several` that were split by
 * output, the names say which. */
Track *track_new(const Options *options, const Log *log, const Structure *structure,
                 gboolean one_of_several);
void track_free(Track *course);

/* Adds a panel for each coefficient. */
void track_draw(const Track *course, Figure *figure);

/* One table of courses over the same rows. */
void track_save(Track *const *courses, guint count, const Output *output);
