/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/output.h"

#include <string.h>

/* Squares up to this can be summed for ever. */
#define LARGEST_SQUARE 1e280
/* Fewer frames do not repay the sums across vector lanes. */
#define FEWEST_AT_ONCE 4

unsigned si_output_width(const sysident *ident) {
  const bool labels = ident->output == SYSIDENT_OUTPUT_MODE && !ident->replays;
  return labels ? 1 : ident->history.shape.targets;
}

/* A model that has seen few or faint frames can predict anything, and would send a click far above
 * the signal downstream. So by default a prediction beyond twice the largest value yet measured is
 * dropped. Otherwise only one that overflows is. Learning is not affected. */
static bool is_absurd(const sysident *ident, double prediction, double peak) {
  const bool literal = !si_params_weigh_by_noise(&ident->params) ||
                       ident->params.policy == SI_POLICY_LITERAL ||
                       (ident->job.start.modes > 0 && !(ident->resumed && ident->params.adapt));
  return !(prediction * prediction <= (literal ? LARGEST_SQUARE : 4 * peak));
}

/* A model with feedback runs on through missing values. Without it, a free run is the prediction.
 */
static bool runs_free(const sysident *ident) {
  return ident->output == SYSIDENT_OUTPUT_SIMULATION && ident->layout.feedback;
}

/* What a frame holds for one target. */
typedef struct {
  double y, error; /* y is measured from the origin */
  bool measured;   /* y is not missing */
  bool predictable;
  bool usable; /* no value of the frame is missing */
} sample;

/* Scores it, and returns its residual or its prediction. */
static double take_sample(sysident *ident, size_t o, sample s) {
  const double origin = ident->history.shape.target_origin[o];
  si_target_levels *levels = &ident->levels[o];
  if (s.measured)
    levels->peak = si_greater(s.y * s.y, levels->peak);
  const bool absurd = !runs_free(ident) && is_absurd(ident, s.y - s.error, levels->peak);
  s.predictable |= runs_free(ident);
  const double error = absurd ? s.y : s.error;
  if (s.predictable && s.measured) {
    levels->residual_energy += error * error;
    levels->energy += (s.y + origin) * (s.y + origin);
    levels->frames++;
  }
  const bool predicts = ident->output != SYSIDENT_OUTPUT_RESIDUAL;
  const bool defined = predicts || s.measured;
  if (ident->missing_as_nan && !(defined && s.predictable && !absurd))
    return NAN;
  if (!defined || !(s.predictable || s.usable || ident->output == SYSIDENT_OUTPUT_SIMULATION))
    return 0;
  return predicts ? s.y + origin - error : error;
}

/* `predictable` is NULL for whole frames. */
static void take_samples(sysident *ident, si_block block, size_t o, const bool *predictable,
                         bool usable, double *out) {
  const si_shape *shape = &ident->history.shape;
  for (size_t k = 0; k < block.count; k++) {
    const double *frame = block.base + k;
    const double value = take_sample(
        ident, o,
        (sample){.y = frame[shape->target_at[o]],
                 .error = ident->errors[o * SI_ERROR_STRIDE + k],
                 .measured = !predictable || !si_history_lacks(&ident->history, frame, o),
                 .predictable = !predictable || predictable[k],
                 .usable = usable});
    if (ident->output != SYSIDENT_OUTPUT_MODE)
      out[k * shape->targets + o] = value;
  }
}

/* The same at once for whole frames. False, with nothing done, if a prediction may be absurd. */
static bool take_block(sysident *ident, si_block block, size_t o, double *out) {
  const si_shape *shape = &ident->history.shape;
  const size_t m = shape->targets;
  const double *errors = ident->errors + o * SI_ERROR_STRIDE;
  const double *y = block.base + shape->target_at[o];
  const double origin = shape->target_origin[o];
  si_target_levels *total = &ident->levels[o];
  const si_levels levels = ident->job.kernels->levels(errors, y, block.count, origin);
  if (levels.error_peak > total->peak || !isfinite(levels.error_energy))
    return false;
  total->residual_energy += levels.error_energy;
  total->energy += levels.energy;
  total->frames += block.count;
  total->peak = si_greater(total->peak, levels.peak);
  if (ident->output == SYSIDENT_OUTPUT_RESIDUAL && m == 1)
    memcpy(out, errors, block.count * sizeof(double));
  else if (ident->output == SYSIDENT_OUTPUT_RESIDUAL)
    for (size_t k = 0; k < block.count; k++)
      out[k * m + o] = errors[k];
  else if (ident->output != SYSIDENT_OUTPUT_MODE)
    for (size_t k = 0; k < block.count; k++)
      out[k * m + o] = y[k] + origin - errors[k];
  return true;
}

void si_output_whole(sysident *ident, si_block block, const int *modes, double *out) {
  for (size_t o = 0; o < ident->history.shape.targets; o++)
    if (block.count < FEWEST_AT_ONCE || !take_block(ident, block, o, out))
      take_samples(ident, block, o, NULL, true, out);
  for (size_t k = 0; k < block.count && ident->output == SYSIDENT_OUTPUT_MODE; k++)
    out[k] = modes[k];
}

void si_output_broken(sysident *ident, si_block block, si_frame_state state,
                      const bool *predictable, const int *modes, double *out) {
  const bool usable = state != SI_FRAME_UNUSABLE;
  for (size_t o = 0; o < ident->history.shape.targets; o++)
    take_samples(ident, block, o, predictable, usable, out);
  for (size_t k = 0; k < block.count && ident->output == SYSIDENT_OUTPUT_MODE; k++)
    out[k] = usable ? modes[k] : -1;
  ident->skipped += usable ? 0 : block.count;
}

void si_output_errors(const sysident *ident, unsigned count, bool whole, double *out) {
  const size_t m = ident->history.shape.targets;
  for (size_t k = 0; k < count; k++)
    for (size_t o = 0; o < m; o++)
      out[k * m + o] = whole ? ident->errors[o * SI_ERROR_STRIDE + k] : NAN;
}
