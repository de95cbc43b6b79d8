/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho at any rate and for any number of microphones.
 *
 * Each group of as many microphones as the element takes has an element of its own. Audio at a rate
 * that it does not take is handed over unchanged as if it were slower or faster, with the lengths
 * in its properties scaled to match, so the whole band is cancelled and nothing is resampled. */
#pragma once

#include "options.h"
#include "pipeline.h"

typedef struct Canceller Canceller;

/* Reports are those of the first group, in true time. */
Canceller *canceller_new(const Options *options, guint rate, guint microphones, guint references,
                         ReportFunc on_report, gpointer user_data);
void canceller_free(Canceller *canceller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Canceller, canceller_free)

/* The longest delay that is followed, and the length of echo after it, in frames. */
gint64 canceller_max_delay(const Canceller *canceller);
gint64 canceller_tail(const Canceller *canceller);

/* In frames, at most. */
gint64 canceller_latency(const Canceller *canceller);

/* The frames that can be pulled for certain once so many have been pushed, before the end. */
guint64 canceller_ready(const Canceller *canceller, guint64 pushed);

/* Nothing is learnt from the next frame that is pushed until the release. Use each once. */
void canceller_hold(Canceller *canceller);
void canceller_release(Canceller *canceller);

/* As the runner's, for up to CHUNK_FRAMES frames. */
void canceller_push(Canceller *canceller, const double *microphone, const double *reference,
                    gsize frames);
void canceller_end(Canceller *canceller);
gsize canceller_pull(Canceller *canceller, double *clean, gsize frames);
