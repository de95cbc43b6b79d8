/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The canceller that works a frame at a time. It is compiled for each instruction set. */
#pragma once

#include "echo/dc.h"
#include "echo/plan.h"
#include "util/archive.h"
#include "util/arena.h"
#include "util/isa.h"

typedef struct si_echo_canceller si_echo_canceller;

/* The samples that a frame reads and writes. */
typedef struct {
  float *microphones; /* [microphone][window], newest last */
  float *references;  /* [reference][window] */
  float *removed;     /* [microphone][size]: to be subtracted, from size - 1 before the newest on */
  /* What dc.c took off each newest sample. */
  si_echo_offset microphone_offsets[SYSIDENT_ECHO_MAX_MICROPHONES];
  si_echo_offset reference_offsets[SYSIDENT_ECHO_MAX_REFERENCES];
} si_echo_samples;

typedef struct {
  /* NULL while the arena counts. The plan must outlive the canceller. */
  si_echo_canceller *(*place)(const si_echo_plan *plan, si_arena *arena);
  /* Takes a frame of the references, which comes a hop and `slip` samples after the last. Returns
   * the slip for the next: -1, 0 or 1. */
  int (*play)(si_echo_canceller *canceller, const si_echo_samples *samples, int slip);
  /* Takes a frame of the microphones, `age` samples after the reference's latest. Unless that is
   * the only one since their last, the delay changes to match. Once the signals have `ended`,
   * the last frames are being drained. */
  void (*cancel)(si_echo_canceller *canceller, const si_echo_samples *samples, unsigned age,
                 const sysident_echo_tuning *tuning, bool ended);
  /* Takes a frame of the references' past, a hop after the last. */
  void (*push_reference)(si_echo_canceller *canceller, const si_echo_samples *samples);
  /* The echo now comes so many frames later. */
  void (*realign)(si_echo_canceller *canceller, int frames);
  void (*interrupt)(si_echo_canceller *canceller);
  void (*reset)(si_echo_canceller *canceller);
  sysident_echo_timing (*read_timing)(const si_echo_canceller *canceller);
  size_t (*response_length)(const si_echo_canceller *canceller);
  void (*read_response)(si_echo_canceller *canceller, double *response);
  bool (*hears_echo)(const si_echo_canceller *canceller, size_t microphone);
  /* In ppm. */
  double (*read_drift)(const si_echo_canceller *canceller, size_t microphone);
  void (*assume_drift)(si_echo_canceller *canceller, size_t microphone, double drift);
  /* For the trainer: the first microphone's latest si_echo_pooled[SI_ECHO_FEATURES]. */
  const float *(*read_features)(const si_echo_canceller *canceller);
  /* A change to what any part lists here needs a new STATE_VERSION in echo-storage.c. */
  void (*archive)(si_echo_canceller *canceller, si_archive *archive);
} si_echo_kernels;

SI_DECLARE_KERNELS(si_echo_kernels, si_echo_table);
