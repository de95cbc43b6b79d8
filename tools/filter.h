/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A saved model or response, run over a stream from rest. */
#pragma once

#include "impulse.h"
#include "options.h"

typedef struct Filter Filter;

/* Both fit themselves to a stream of `channels`, or fail and say what would fit. One path filters
 * each channel by itself, as do as many paths as there are channels. The first takes the impulse;
 * the model must outlast the second. */
Filter *filter_from_impulse(Impulse *taken, guint channels);
Filter *filter_from_model(const GstSysidentModel *model, guint channels);

/* The model in its own element, frozen, on a stream with all the channels that it was fitted to.
 * `names` may be NULL. */
Filter *filter_from_element(const Options *options, const GstSysidentModel *model, guint rate,
                            guint channels, const char *const *names);

void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

guint filter_outputs(const Filter *filter);

/* The number of frames that are best given at once. */
gsize filter_block(const Filter *filter);

void filter_process(Filter *filter, const double *in, gsize frames, double *out);
