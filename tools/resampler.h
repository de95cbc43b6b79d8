/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Changes the rate of a stream of doubles, with no shift in time. Equal rates copy. */
#pragma once

#include <gst/audio/audio.h>

typedef struct Resampler Resampler;

/* `quality` is audioresample's. */
Resampler *resampler_new(guint channels, guint from, guint to, guint quality);
void resampler_free(Resampler *resampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resampler, resampler_free)

/* Both append to an array of doubles. The second gives the end of the stream. */
void resampler_process(Resampler *resampler, const double *values, gsize frames, GArray *out);
void resampler_drain(Resampler *resampler, GArray *out);
