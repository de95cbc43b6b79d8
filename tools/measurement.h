/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a response, and again until its length, the clocks and the recorder's offset are right. */
#pragma once

#include "figure.h"
#include "impulse.h"
#include "window.h"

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

Measurement measurement_take(const Options *options, Pair *pair);
void measurement_clear(Measurement *job);

/* The part of a replayed excerpt whose prediction has all of its history. */
sysident_excerpt measurement_settled(const Measurement *job, sysident_excerpt whole);
