/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Long rows of coefficients as curves, over lag and over frequency. */
#include "curves.h"

#include <complex.h>
#include <gst/fft/gstfftf64.h>

#define MIN_WIDTH_PER_DOT 6.0
/* Padding a short response to this length makes its spectrum a smooth curve. */
#define MIN_FFT_LENGTH 1024
/* Notches are cut off this far below the peak. */
#define GAIN_RANGE_DB 70.0
#define MIN_GAIN_SPAN_DB 6.0

static double interval_at(const Curve *curve, guint index) {
  return curve->std_errors ? INTERVAL_95 * curve->std_errors[index] : 0;
}

/* `step` is the length of one lag on the x axis. */
static void draw_over_lag(cairo_t *cr, Box box, const Scene *scene, const char *title,
                          const Curves *curves, const char *x_label, double step) {
  guint length = curves->length;
  g_autofree double *x = evenly_spaced(length, curves->first_lag * step, step);
  g_autofree double *intervals = g_new(double, length);
  Range range = {0, 0};
  for (const Curve *curve = curves->curve; curve < curves->curve + curves->count; curve++) {
    for (guint i = 0; i < length; i++) {
      range_include(&range, curve->values[i] - interval_at(curve, i));
      range_include(&range, curve->values[i] + interval_at(curve, i));
    }
  }
  Range lags = {(curves->first_lag - 0.5) * step, (curves->first_lag + length - 0.5) * step};
  Plot plot = begin_curves(
      cr, box, title, curves, (Axis){.label = x_label, .range = lags, .finest_step = step},
      (Axis){.label = scene->sizes ? "magnitude" : "coefficient", .range = range, .padded = TRUE});

  gboolean dotted = length * MIN_WIDTH_PER_DOT <= plot.area.width;
  for (const Curve *curve = curves->curve; curve < curves->curve + curves->count; curve++) {
    for (guint i = 0; i < length; i++) {
      intervals[i] = interval_at(curve, i);
      if (dotted)
        plot_estimate(&plot, x[i], curve->values[i], 0, intervals[i], curve->colour);
    }
    if (!dotted)
      plot_band(&plot, x, curve->values, intervals, length, curve->colour);
    plot_curve(&plot, x, curve->values, length, curve->colour);
  }
}

void panel_numbered_coefficients(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = model_curves(scene, FALSE);
  draw_over_lag(cr, box, scene, "Coefficients, with 95% intervals", &curves, "regressor", 1);
}

/* Paths between several outputs, or through states, are no ratio of two polynomials. */
gboolean has_frequency_response(const Scene *scene) {
  if (!scene->model)
    return gst_structure_has_field(scene->report, "impulse-response");
  const sysident_layout *layout = &scene->model->layout;
  if (layout->states.count || !layout->inputs.count || !layout->taps)
    return FALSE;
  return layout->feedback ? layout->outputs.count == 1 : layout->taps > 1 || layout->is_complex;
}

gboolean has_impulse_response(const Scene *scene) {
  return has_frequency_response(scene) && (!scene->model || !scene->model->layout.feedback);
}

void panel_impulse_response(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = response_curves(scene);
  const char *title = scene->model ? "Impulse response, with 95% intervals" : "Echo path";
  if (scene->model && !is_room(scene))
    draw_over_lag(cr, box, scene, title, &curves, "lag (frames)", 1);
  else
    draw_over_lag(cr, box, scene, title, &curves, "lag (ms)", 1000.0 / scene->rate);
}

/* The frequencies that are drawn: up to half the rate, from 0 or for a complex model from minus
 * that. */
typedef struct {
  guint length; /* of the transform */
  gint first;
  guint count;
} Bins;

static Bins bins_of(const Scene *scene, const Curves *curves) {
  guint longest = MAX(curves->length, curves->feedback_length + 1);
  guint length = MAX(MIN_FFT_LENGTH, 2U << g_bit_storage(longest));
  return scene->sizes ? (Bins){length, -(gint)length / 2, length + 1}
                      : (Bins){length, 0, length / 2 + 1};
}

/* Adds `factor` times the transform of a real polynomial, whose first value is at `lag`. */
static void add_transform(const double *values, guint count, gint lag, double complex factor,
                          Bins bins, double complex *sum) {
  g_autofree double *padded = g_new0(double, bins.length);
  g_autofree double complex *spectrum = g_new(double complex, bins.length / 2 + 1);
  for (guint k = 0; k < count; k++)
    padded[(bins.length + lag + k) % bins.length] = values[k];
  GstFFTF64 *fft = gst_fft_f64_new((gint)bins.length, FALSE);
  gst_fft_f64_fft(fft, padded, (GstFFTF64Complex *)spectrum);
  gst_fft_f64_free(fft);
  for (gint i = 0, bin = bins.first; i < (gint)bins.count; i++, bin++)
    sum[i] += factor * (bin < 0 ? conj(spectrum[-bin]) : spectrum[bin]);
}

/* The transform of `count` of the model's coefficients. */
static double complex *transform_terms(const sysident_model *model, gsize first, guint count,
                                       gint lag, Bins bins) {
  double complex *sum = g_new0(double complex, bins.count);
  if (count)
    add_transform(model->coefficients + first, count, lag, 1, bins, sum);
  if (count && model->coefficients_imag)
    add_transform(model->coefficients_imag + first, count, lag, I, bins, sum);
  return sum;
}

/* taps(z) / (1 - feedback(z)), without the delay of the largest tap. */
static double complex *gain_of(const Scene *scene, const Curves *curves, const Curve *curve,
                               Bins bins) {
  const gint lag = -(gint)curve_peak(curve, curves->length);
  if (!scene->model) {
    double complex *gain = g_new0(double complex, bins.count);
    add_transform(curve->values, curves->length, lag, 1, bins, gain);
    return gain;
  }
  const sysident_model *model = &scene->model->model;
  double complex *gain = transform_terms(model, curve->first, curves->length, lag, bins);
  g_autofree double complex *loop =
      transform_terms(model, curve->feedback, curves->feedback_length, 1, bins);
  for (guint i = 0; i < bins.count && curves->feedback_length; i++)
    gain[i] /= 1 - loop[i];
  return gain;
}

static void draw_over_frequency(cairo_t *cr, Box box, const Scene *scene, gboolean phase) {
  g_auto(Curves) curves = response_curves(scene);
  const Bins bins = bins_of(scene, &curves);
  const double step = (double)scene->rate / bins.length;
  g_autofree double *frequencies = evenly_spaced(bins.count, bins.first * step, step);
  g_autofree double *y = g_new0(double, (gsize)MAX_CURVES *bins.count);
  for (gsize i = 0; i < curves.count; i++) {
    g_autofree double complex *gain = gain_of(scene, &curves, &curves.curve[i], bins);
    for (gsize k = 0; k < bins.count; k++)
      y[i * bins.count + k] = phase ? HALF_TURN / G_PI * carg(gain[k]) : 20 * log10(cabs(gain[k]));
    if (phase)
      break_at_wraps(y + i * bins.count, bins.count);
  }

  Range range = EMPTY_RANGE;
  range_include_all(&range, y, (gsize)curves.count * bins.count);
  range.low = fmax(range.low, range.high - GAIN_RANGE_DB);
  Plot plot = begin_curves(
      cr, box, phase ? "Phase, without the peak's delay" : "Frequency response", &curves,
      (Axis){.label = scene_has_clock(scene) ? "frequency (Hz)" : "frequency (cycles per frame)",
             .range = {bins.first * step, scene->rate / 2.0}},
      phase ? (Axis){.label = "degrees", .range = {-HALF_TURN, HALF_TURN}, .padded = TRUE}
            : (Axis){.label = "gain (dB)",
                     .range = range,
                     .least_span = MIN_GAIN_SPAN_DB,
                     .padded = TRUE});
  for (gsize i = 0; i < curves.count; i++)
    plot_curve(&plot, frequencies, y + i * bins.count, bins.count, curves.curve[i].colour);
}

void panel_frequency_response(cairo_t *cr, Box box, const Scene *scene) {
  draw_over_frequency(cr, box, scene, FALSE);
}

void panel_phase_response(cairo_t *cr, Box box, const Scene *scene) {
  draw_over_frequency(cr, box, scene, TRUE);
}
