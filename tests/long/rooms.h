/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Long responses, the signals that measure them, and batch least squares to compare with. */
#pragma once

#include "expect.h"
#include "signals.h"

#include <stdlib.h>

#define ROOM_NOISE 0.01
/* Of a room's response, along its length. */
#define ROOM_FALL_DB 40

typedef struct {
  size_t taps;
  double *response;
  stream s; /* channel 0 was played, and channel 1 recorded */
  si_random random;
} room;

/* A random response and a silent stream. */
room room_new(size_t taps, size_t length, uint64_t run);
void room_free(room *r);

/* The same with white noise played and recorded. */
room room_with_noise(size_t taps, size_t length, uint64_t run);

/* An exponential sweep over nine octaves, which ends before the stream by the response's length. */
void play_sweep(room *r);

/* Adds what the room makes of channel 0 to channel 1, and noise of this deviation. */
void record(room *r, double noise);

/* add_filtered(), fast enough for long responses. */
void add_convolved(stream s, unsigned from, unsigned to, const double *response, size_t taps,
                   size_t first, size_t end);

sysident_settings long_settings(unsigned channels, size_t taps);

double misalignment_db(const double *taps, const double *response, size_t count);

/* Of the model that these settings end with. */
double final_misalignment_db(const sysident_settings *settings, const room *r);

/* Of least squares by Cholesky's method, with silence before the stream. */
double batch_misalignment_db(const room *r);

/* The share of the true taps within the model's 95% intervals. */
double coverage(const sysident_model *model, const double *response);
