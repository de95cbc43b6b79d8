/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a response, and again until its length, the clocks and the recorder's offset are right. */
#pragma once

#include "figure.h"
#include "impulse.h"
#include "window.h"

/* A response that leaves more than this of the recording unexplained is a poor one. */
#define MEASUREMENT_POOR_FIT_DB 10.0

typedef struct {
  const Options *options;
  Pair *pair;
  Window window;
  GstStructure *report;
  GstSysidentModel *model;
  Impulse *impulse;
  sysident_measurement replayed; /* an excerpt, played through the response */
  gboolean all_replayed;
  sysident_assessment assessment;
  Scene scene; /* filled only for --plot */
} Measurement;

/* An rlsident that fits all of `frames`, with the user's --set. `ridge` weighs a prior, or is 0. */
GstElement *measurement_element(const Options *options, guint64 frames, guint taps, guint inputs,
                                double ridge);

Measurement measurement_take(const Options *options, Pair *pair);
void measurement_clear(Measurement *job);

/* The frames that the element is given before the files start. */
guint measurement_silence(const Measurement *job);

/* The part of a replayed excerpt whose prediction has all of its history. */
sysident_excerpt measurement_settled(const Measurement *job, sysident_excerpt whole);
