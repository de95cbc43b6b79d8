/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One cell of the speed table, and the ways to time it. Times are thread CPU nanoseconds a frame.
 */
#pragma once

#include "signals.h"

typedef enum {
  TERMS_FIR,
  TERMS_ARX,    /* half of them feedback */
  TERMS_STATIC, /* one input each */
  TERMS_ROWS,   /* the same, through sysident_process_rows() */
} term_kind;

typedef enum {
  INPUT_NOISE,
  INPUT_SPEECH,
  INPUT_SILENCE, /* these two after a start on noise */
  INPUT_TONE,
} input_kind;

/* Zero is the default of each field. */
typedef struct {
  const char *name;
  term_kind terms;
  input_kind input;
  unsigned outputs;
  unsigned buffer; /* frames; 480 by default */
  bool plain, prune;
  bool sparse_plant;
  bool is_complex;
  double carrier_offset; /* cycles a frame */
  sysident_tuning tuning;
  bool any_engine; /* else the exact one, as the peer is, at every size */
  unsigned report_every;
  const char *format; /* through the element, in this sample format */
} job;

enum {
  RATE = 48000
};

sysident_settings job_settings(const job *j, unsigned regressors);
unsigned job_buffer(const job *j);

/* The frames of a job: a start, then `stretches` of equal length, of which the fastest counts. */
typedef struct {
  stream frames;
  size_t start, stretch, stretches;
} workload;

/* Has no frames if the job's input is not on this machine. */
workload workload_new(const job *j, unsigned regressors);

double time_library(const job *j, unsigned regressors, workload w);

/* Through appsrc ! rlsident ! fakesink, with all three counted. *worst is the 99.9th percentile of
 * a buffer's time over the median, the start included. */
double time_element(const job *j, unsigned regressors, workload w, double *worst);

/* The faster peer, or 0 if they are not built. Ends the program if their results are not ours. */
double time_peers(unsigned regressors);

/* The same for complex taps. *liquid is the time of liquid-dsp's equaliser, which is not among
 * them. */
double time_complex_peers(unsigned taps, double *liquid);

/* Multiply-adds a nanosecond that this core can do at most. */
double measure_peak(void);
