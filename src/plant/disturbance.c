/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Drift or hum is fitted cheaply by a pole p that barely decays, a zero that cancels it, and a free
 * first state. Such a pole says nothing of the plant. What the inputs put into its mode is
 *
 *   m(t) = p m(t - 1) + r u(t),     r = B(p) / the product over the other poles q of (1 - q / p).
 *
 * The pole is the plant's if, near its own frequency, m exceeds what neither the inputs nor a state
 * that they could have left explain. */
#include "plant/disturbance.h"

#include <float.h>

enum {
  /* The record is averaged in so many parts. A mode lasts if it outlives one of them. */
  PARTS = 16,
};

#define USUAL_DEVIATIONS 2.0
/* In time constants over the record. */
#define HUM_DECAY 2.0
/* A zero cancels a pole if B(p) is less than this share of the sum of its terms' sizes. */
#define CANCELLED 0.1
/* A mode with this share of the variance of the inputs' whole effect is the plant's anyway. */
#define MAJOR 0.25
/* The least ratios of m's power to what is unexplained. One slow signal often explains much of
 * another by chance, but a lightly damped mode may well ring from before the record. */
#define SHOWN_SLOW 5.0
#define SHOWN_RINGING 0.1

typedef struct {
  const si_form *form;
  const si_record *record;
  const double *h;
  const double complex *poles;
  double *left; /* [row]: y less the inputs' effect, about its mean; 0 where y is missing */
  double power; /* of that effect */
  double means[SYSIDENT_MAX_PLANT_COEFFICIENTS], spreads[SYSIDENT_MAX_PLANT_COEFFICIENTS];
} view;

static double input_at(const view *v, size_t row, size_t input) {
  return si_finite_or_zero(v->record->values[row * v->form->channels + input] - v->means[input]);
}

static void describe_inputs(view *v) {
  for (size_t input = 0; input < v->form->inputs; input++) {
    double count = 0, mean = 0, squares = 0;
    for (size_t row = 0; row < v->record->rows; row++) {
      const double u = v->record->values[row * v->form->channels + input], distance = u - mean;
      if (isnan(u))
        continue;
      mean += distance / ++count;
      squares += distance * (u - mean);
    }
    v->means[input] = mean;
    v->spreads[input] = sqrt(squares / count);
  }
}

/* Runs the plant from rest at the inputs' means. */
static void remove_inputs_effect(view *v) {
  const si_form *form = v->form;
  const size_t rows = v->record->rows;
  double *s = v->left, sum = 0, squares = 0, count = 0, mean = 0;
  for (size_t row = 0; row < rows; row++) {
    s[row] = 0;
    for (size_t input = 0; input < form->inputs; input++)
      for (size_t tap = 0; tap < form->taps && tap <= row; tap++)
        s[row] += v->h[input * form->taps + tap] * input_at(v, row - tap, input);
    for (size_t back = 0; back < form->order && back < row; back++)
      s[row] += v->h[si_feedback_term(form, 0, back)] * s[row - 1 - back];
    sum += s[row];
    squares += s[row] * s[row];
    if (si_record_trusts(form, v->record, row, 0))
      mean += (si_record_output(form, v->record, row, 0) - s[row] - mean) / ++count;
  }
  v->power = (squares - sum * sum / (double)rows) / (double)rows;
  for (size_t row = 0; row < rows; row++)
    s[row] = si_record_trusts(form, v->record, row, 0)
                 ? si_record_output(form, v->record, row, 0) - s[row] - mean
                 : 0;
}

/* Writes each input's r. Returns whether a zero cancels the pole. */
static bool find_residues(const view *v, size_t index, double complex *residues) {
  const double complex pole = v->poles[index];
  double complex others = 1;
  double size = 0, whole = 0;
  for (size_t i = 0; i < v->form->order; i++)
    others *= i == index ? 1 : 1 - v->poles[i] / pole;
  for (size_t input = 0; input < v->form->inputs; input++) {
    double complex b = 0;
    for (size_t tap = v->form->taps; tap-- > 0;) {
      b = b / pole + v->h[input * v->form->taps + tap];
      whole += v->spreads[input] * fabs(v->h[input * v->form->taps + tap]);
    }
    size += v->spreads[input] * cabs(b);
    residues[input] = b / others;
  }
  return size < CANCELLED * whole;
}

static double power_of(double complex z) {
  return creal(z) * creal(z) + cimag(z) * cimag(z);
}

static bool rings(double complex pole, double rows) {
  return rows * fabs(carg(pole)) > PARTS;
}

/* The most that inputs of their usual size could have put into a mode before the record. */
static double reach(const view *v, double complex pole, const double complex *residues) {
  double sum = 0;
  for (size_t input = 0; input < v->form->inputs; input++)
    sum += cabs(residues[input]) * USUAL_DEVIATIONS * v->spreads[input];
  return sum / fmax(cabs(1 - pole), 1.0 / v->record->rows);
}

/* Of the parts' means, less a decay by `kept` a part that starts from `most` at most. */
static double power_beyond_decay(const double complex *parts, double kept, double most) {
  double decay[PARTS], mean = 0, squares = 0, power = 0;
  double complex size = 0;
  for (size_t part = 0; part < PARTS; part++)
    mean += (decay[part] = pow(kept, (double)part)) / PARTS;
  for (size_t part = 0; part < PARTS; part++) {
    size += (decay[part] - mean) * parts[part];
    squares += (decay[part] - mean) * (decay[part] - mean);
  }
  size /= fmax(fmax(squares, cabs(size) / most), DBL_MIN);
  for (size_t part = 0; part < PARTS; part++)
    power += power_of(parts[part] - size * (decay[part] - mean)) / PARTS;
  return power;
}

static bool is_shown(const view *v, double complex pole, const double complex *residues) {
  const size_t length = v->record->rows / PARTS;
  const double complex turn = conj(pole) / cabs(pole);
  double complex mode = 0, phase = 1 / (double)length, mean = 0, left[PARTS] = {0};
  double driven = 0;
  for (size_t part = 0; part < PARTS; part++) {
    double complex own = 0;
    for (size_t row = part * length; row < (part + 1) * length; row++, phase *= turn) {
      mode *= pole;
      for (size_t input = 0; input < v->form->inputs; input++)
        mode += residues[input] * input_at(v, row, input);
      own += phase * mode;
      left[part] += phase * v->left[row];
    }
    mean += own / PARTS;
    driven += power_of(own) / PARTS;
  }
  const double unexplained =
      power_beyond_decay(left, pow(cabs(pole), (double)length), reach(v, pole, residues));
  const double ratio = rings(pole, v->record->rows) ? SHOWN_RINGING : SHOWN_SLOW;
  return driven - power_of(mean) > fmin(ratio * unexplained, MAJOR * v->power);
}

/* Drift may die away, but hum does not. */
static bool lasts(double complex pole, double rows) {
  const double decay = -rows * log(cabs(pole));
  return decay < (rings(pole, rows) ? HUM_DECAY : PARTS);
}

bool si_imitates_disturbance(si_fitter *fitter, const si_plant *plant) {
  const si_form *form = fitter->form;
  const double rows = fitter->record.rows;
  if (form->outputs > 1 || form->order < 2 || rows < PARTS * PARTS / 4.0)
    return false;
  view v = {form, &fitter->record, plant->theta + SI_PLANT_COLUMN, fitter->bench.dynamics.poles,
            .left = fitter->scratch};
  si_dynamics_find_poles(&fitter->bench.dynamics, v.h);
  const double slowest = rows * log(cabs(v.poles[0]));
  if (!(fabs(slowest) < PARTS))
    return false;
  describe_inputs(&v);
  remove_inputs_effect(&v);
  for (size_t i = 0; i < form->order; i++) {
    double complex residues[SYSIDENT_MAX_PLANT_COEFFICIENTS];
    if (!lasts(v.poles[i], rows))
      continue;
    const bool suspect = find_residues(&v, i, residues) || rings(v.poles[i], rows);
    if (suspect && !is_shown(&v, v.poles[i], residues))
      return true;
  }
  return false;
}
