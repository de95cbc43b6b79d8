/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a stream's frames from the delay lines, as the rows of a record (form.h). */
#pragma once

#include "plant/suspects.h"
#include "regressor/history.h"

/* Of one input. The sums fade, so that they follow the input's character. */
typedef struct {
  double latest, hole;   /* its last known value, and the frames since */
  double step;           /* the size of its last step */
  double peak, withheld; /* its largest distance from the mean; the last value, if a glitch */
  double real;           /* the largest distance of a pulse that the outputs answered */
  double wild_frames;    /* in a row */
  double departed; /* the largest distance of wild values that have lasted, until their verdict */
  si_level level;  /* its limit is infinite, unless values beyond it have proved faults */
} si_input;

typedef struct {
  const si_form *form;
  const si_history *history;
  si_input *inputs;
  unsigned unbroken; /* frames since the last interruption, up to the delay */
  double frames;     /* in the inputs' sums */
} si_intake;

void si_intake_place(si_intake *intake, const si_form *form, const si_history *history,
                     si_arena *arena);
void si_intake_reset(si_intake *intake);
void si_intake_interrupt(si_intake *intake);
void si_intake_archive(si_intake *intake, si_archive *archive);

/* Whether a value that was withheld is so far out that only a clear response makes it real. */
bool si_intake_is_absurd(const si_intake *intake, size_t input, double value);

/* A value that was withheld has proved real, so others like it are no glitches. */
void si_intake_admit(si_intake *intake, size_t input, double value);

/* Whether wild values have lasted, and so have been let through. */
bool si_intake_has_left_level(const si_intake *intake);

/* They have proved real. The next such pulse is still noted, so that no change is read into the
 * start of its response. */
void si_intake_believe(si_intake *intake);

/* An input's values beyond this level have proved faults, and are forgotten. */
void si_intake_set_level(si_intake *intake, size_t input, const si_level *level);

/* Writes a frame's row. A short hole in a smooth input is bridged. Returns false if the delayed
 * inputs lie before the segment; they are then its first ones. `before` is the previous row, which
 * may be corrected, or NULL. */
bool si_intake_read(si_intake *intake, const double *frame, double *row, double *before);
