/* The loops over a sample of frames, in which a review spends its time. */
#pragma once

#include "isa.h"
#include "mixture.h"
#include "shape.h"

/* Columns are padded with zeros to a multiple of this many frames: the widest vector. */
#define SI_FRAME_GROUP 8
/* The Gram matrix is made in squares of this many columns. */
#define SI_GRAM_TILE 4

/* Frames laid out by column, and what the latest pass found about them. A class is a mode or,
 * after the last of those, the outliers. */
typedef struct {
  unsigned regressors, targets;
  unsigned frames;
  size_t stride;      /* between columns */
  double *columns;    /* [regressor, then target][frame] */
  double *errors;     /* [target][frame] */
  double *distance;   /* [class][frame]: r, the squared error over the variance */
  double *likelihood; /* [class][frame], relative to the frame's likeliest class */
  double *membership; /* [class][frame]: probability, given the whole sample */
  double *beliefs;    /* [frame + 1][inlier, outlier][mode]: of the forward filter */
  double *evidence;   /* [frame]: 1 over what the filter returned */
  double *packed;     /* [column, padded to a tile][frame] */
  double *gram;       /* [column][column], padded likewise */
  double jumps[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* expected counts, [from][to] */
  double outlier_pairs; /* expected count of outliers that follow one */
} si_sample;

typedef struct {
  /* errors = y - H x */
  void (*subtract)(si_sample *sample, const double *coefficients);
  /* The E step: all from `distance` to `evidence`, and the counts. Returns the log likelihood. */
  double (*expect)(si_sample *sample, const si_mixture *mixture);
  /* Factors the weighted Gram matrix of (x, errors) and returns the rank of x, taking pivots
   * under `tolerance` times their column's energy as zero. */
  unsigned (*factor)(si_sample *sample, const double *weights, double tolerance);
  /* After factor(): adds the regression of one target's errors on x to its coefficients, and
   * returns the weighted sum of squares that is left. */
  double (*solve)(si_sample *sample, unsigned target, double *coefficients);
} si_passes;

SI_DECLARE_KERNELS(si_passes, si_passes);

static inline si_belief si_sample_belief(const si_sample *sample, unsigned modes, size_t step) {
  double *inlier = sample->beliefs + step * 2 * modes;
  return (si_belief){inlier, inlier + modes};
}
