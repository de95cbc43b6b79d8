/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Seeded records from plants that switch, with the truth beside them. */
#pragma once

#include "signals.h"

typedef enum {
  PLANT_TABLE5,      /* the paper's three modes as frames (s0, s1, u, y), with state channels */
  PLANT_TABLE5_ROWS, /* the same as rows (s, u, next s, y); outliers hit all three targets */
  PLANT_EQUATION28,  /* the paper's one static 3 by 3 model */
  PLANT_STATIC,      /* random 3 by 3 matrices */
  PLANT_FIR,         /* random responses of unit energy, on white input */
  PLANT_ARX,         /* random stable ARX(2,2) systems of unit output power */
  PLANT_LEVELS,      /* a mean that switches, with no input */
} plant_kind;

typedef struct {
  plant_kind kind;
  unsigned modes;
  unsigned taps;   /* FIR */
  unsigned length; /* frames */
  double dwell;    /* mean frames in a mode; 0: Table 5's chain; 1: no memory */
  bool cyclic;     /* to the next mode with probability 0.8 */
  bool noisy_states;
  double snr;      /* dB */
  double outliers; /* share of frames that get N(5, 100) added to their measured outputs */
  double colour;   /* pole of the noise */
  double pole;     /* and of the input */
  double scale;    /* of every channel; 0 is 1 */
  double offset;   /* added to every channel, with an intercept in the layout */
} plant_spec;

enum {
  MOST_PLANT_MODES = 8
};

typedef struct {
  sysident_settings settings; /* defaults, with the layout and switching on */
  unsigned modes, targets, regressors,
      length;           /* `regressors` leaves out the intercept for offsets */
  double *frames;       /* [length][channel] */
  int *labels;          /* [length] */
  double *coefficients; /* [mode][target][regressor] */
  double transition[MOST_PLANT_MODES][MOST_PLANT_MODES];
} plant_record;

plant_record make_record(const plant_spec *plant, uint64_t seed);

static inline stream stream_of(const plant_record *record) {
  return (stream){record->frames, record->length, record->settings.layout.channels};
}

void free_record(plant_record *record);
