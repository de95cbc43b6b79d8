/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Impulse responses from some inputs to some outputs, and their files. */
#pragma once

#include "files.h"
#include "gstsysidentmodel.h"

typedef struct {
  guint rate, inputs, outputs;
  guint delay; /* the lag of the first tap */
  guint taps;
  double *values; /* [tap][output][input] */
} Impulse;

/* The taps of a model; any other terms are left out. A complex model must have one input and
 * one output, whose I and Q become two outputs. */
Impulse *impulse_from_model(const GstSysidentModel *model);

/* Takes the file's channels for the outputs of one input. */
Impulse *impulse_load(const char *name);

/* Makes the delay into taps of 0. */
void impulse_absorb_delay(Impulse *impulse);

void impulse_free(Impulse *impulse);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Impulse, impulse_free)

/* The lag of the largest tap. */
guint impulse_peak(const Impulse *impulse);

/* For the taps alone, without the delay. */
sysident_convolver *impulse_convolver(const Impulse *impulse);

/* A float WAV from lag 0, with a channel for each path. */
void impulse_save(const Impulse *impulse, const Output *output);

/* The frequencies in its spectrum, from 0 to half the rate. */
gsize impulse_bins(const Impulse *impulse);

/* A table of frequency, and each path's gain, phase, coherence and error. */
void impulse_save_spectrum(const Impulse *impulse, const sysident_assessment *assessment,
                           const Output *output);

/* The same from minus half the rate on, for taps that start at `delay` and are turned by `angle`.
 */
void impulse_save_iq_spectrum(const sysident_link_assessment *assessment, guint rate, guint delay,
                              double angle, const Output *output);
