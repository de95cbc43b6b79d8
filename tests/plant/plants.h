/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Simulated plants of gain 2, driven by a binary input, with the noise on the sensor. */
#pragma once

#include "sysident.h"

#define TRUE_GAIN 2.0

typedef enum {
  FAULT_NONE,
  FAULT_OUTLIERS, /* 5% of the outputs are off by 5 to 50 deviations of the noise */
  FAULT_DROPOUTS, /* 5% of the rows are NaN */
  FAULT_ZEROS,    /* 5% of the outputs read 0, in bursts of 10 */
  FAULT_COARSE,   /* the output is rounded to steps of 3 deviations */
  FAULTS,
} fault;

typedef struct {
  const char *name;
  double slow, fast; /* time constants, in rows; `fast` may be 0 */
  unsigned delay;
  double decibels; /* of the plant's output over the noise */
  double colour;   /* the noise's pole */
  double control;  /* u = r - this times the measured output */
} plant;

enum {
  PLANT_COUNT = 5,
  PLANT_ROWS = 3000,
};

extern const plant PLANTS[PLANT_COUNT];

static inline unsigned plant_order(const plant *p) {
  return p->fast > 0 ? 2 : 1;
}

/* frames[rows][2], to be freed. The log begins in mid-motion. */
double *plant_log(const plant *p, fault f, size_t rows, uint64_t seed);

typedef enum {
  SENSOR_BURST, /* for an eighth of the rows, the input reads noise at a million times its level */
  SENSOR_STUCK, /* or one such value */
  SENSOR_GLITCHES, /* 3% of the inputs read noise at 100 times its level */
  SENSOR_ZEROS,    /* a scattered 30% of the outputs read 0 */
  SENSOR_FAULTS,
} sensor_fault;

/* Spoils frames[rows][2] as the plant never saw it. A burst begins at row `first`. */
void spoil_sensor(sensor_fault f, double *frames, size_t rows, size_t first, uint64_t seed);

/* Defaults, with one tap and the plant's own order and delay. */
sysident_settings plant_settings(const plant *p);

/* Creates an identifier and runs it through the frames. `out` may be NULL. */
sysident *identify(const sysident_settings *settings, const double *frames, size_t rows,
                   double *out);

/* Stores it, and loads that. */
sysident *copy_of(sysident *ident, const sysident_settings *settings);
