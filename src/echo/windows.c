/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The filter bank's two windows.
 *
 * The analysis window h is a Kaiser window of unit energy, longer than the transform size K so
 * that little aliases. The synthesis window g is the smallest one of length K that gives back the
 * input K - 1 samples late. For each phase r of the hop D, with j = r, r + D, ... below K:
 *
 *   sum g[j] h[K - 1 - j] = 1        sum g[j] h[2K - 1 - j] = 0 */
#include "echo/windows.h"

#include <math.h>

/* Puts the main lobe's edge near half the frame rate, beyond which a band aliases. */
#define KAISER_BETA 7.2

enum {
  BESSEL_TERMS = 30,
};

static double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; k < BESSEL_TERMS; k++) {
    term *= x * x / (4.0 * k * k);
    sum += term;
  }
  return sum;
}

static void design_analysis(unsigned length, float *window) {
  double energy = 0;
  for (unsigned i = 0; i < length; i++) {
    const double position = 2.0 * i / (length - 1) - 1;
    window[i] = (float)bessel_i0(KAISER_BETA * sqrt(fmax(1 - position * position, 0)));
    energy += (double)window[i] * window[i];
  }
  for (unsigned i = 0; i < length; i++)
    window[i] /= (float)sqrt(energy);
}

/* The analysis window's value at the sample that the transform folds onto synthesis sample j. */
static double folded(const si_echo_plan *plan, const float *analysis, unsigned j) {
  const unsigned index = 2 * plan->size - 1 - j;
  return index < plan->window ? analysis[index] : 0;
}

static void design_phase(const si_echo_plan *plan, const float *analysis, unsigned phase,
                         float *synthesis) {
  const unsigned last = plan->size - 1;
  double direct_energy = 0;
  double folded_energy = 0;
  double cross = 0;
  for (unsigned j = phase; j <= last; j += plan->hop) {
    const double direct = analysis[last - j];
    const double alias = folded(plan, analysis, j);
    direct_energy += direct * direct;
    folded_energy += alias * alias;
    cross += direct * alias;
  }
  const double determinant = direct_energy * folded_energy - cross * cross;
  for (unsigned j = phase; j <= last; j += plan->hop)
    synthesis[j] =
        (float)((analysis[last - j] * folded_energy - folded(plan, analysis, j) * cross) /
                determinant);
}

void si_echo_design_windows(const si_echo_plan *plan, float *analysis, float *synthesis) {
  design_analysis(plan->window, analysis);
  for (unsigned phase = 0; phase < plan->hop; phase++)
    design_phase(plan, analysis, phase, synthesis);
}
