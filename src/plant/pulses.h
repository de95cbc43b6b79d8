/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A lone, huge value of an input is a glitch or a test pulse, and only the outputs can tell which.
 * The intake withholds it from the window. A little later the rows around it are fitted with and
 * without it. It is put back if the outputs have clearly responded, or, if it is only moderately
 * large, unless they clearly have not. */
#pragma once

#include "plant/fit.h"
#include "plant/intake.h"

enum {
  SI_MOST_PULSES = SI_BLOCK
};

typedef struct {
  unsigned row, input;
  double value;
} si_pulse;

/* Those that wait for a verdict, which they get together. */
typedef struct {
  si_intake *intake;
  unsigned count;
  si_pulse waiting[SI_MOST_PULSES];
} si_pulses;

/* After which the outputs show whether they answer a value. */
static inline unsigned si_response_rows(const si_form *form) {
  return form->history + 2 * SI_BLOCK;
}

/* Notes what the intake has withheld from the row that it has just read. */
void si_pulses_note(si_pulses *pulses, unsigned row);

/* Follows a window that has lost so many rows. */
void si_pulses_slide(si_pulses *pulses, unsigned rows);

/* Those of an input that has proved faulty need no verdict. */
void si_pulses_dismiss(si_pulses *pulses, unsigned input);

/* Whether a window of so many rows holds enough of the response. */
bool si_pulses_are_due(const si_pulses *pulses, unsigned rows);

/* How many the window's values lack. The intake itself puts back the start of a step. */
unsigned si_pulses_withheld(const si_pulses *pulses, double *values);

/* Puts them in, or takes them out again. */
void si_pulses_exchange(si_pulses *pulses, double *values);

/* Judges them on the fitter's record, which it shortens. `plant` is scratch. Returns whether they
 * have been put back. */
bool si_pulses_judge(si_pulses *pulses, si_fitter *fitter, si_plant *plant);

void si_pulses_archive(si_pulses *pulses, unsigned rows, si_archive *archive);
