/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A long response as acousticians look at it. */
#include "curves.h"

#include <complex.h>
#include <gst/fft/gstfftf64.h>

#define POINTS 480
#define LOWEST_HERTZ 20.0
#define FEWEST_DECADES 2.0
#define GAIN_RANGE_DB 60.0
#define MIN_GAIN_SPAN_DB 12.0
#define DECAY_RANGE_DB 70.0
/* Shorter responses are filters, which are seen best on a linear axis. */
#define FEWEST_ROOM_TAPS 1025

gboolean is_room(const Scene *scene) {
  return scene->model && !scene->model->switching && !scene->sizes && has_impulse_response(scene) &&
         scene_has_clock(scene) && scene->model->layout.taps >= FEWEST_ROOM_TAPS;
}

static Axis frequency_axis(const Scene *scene) {
  const double top = log10(scene->rate / 2.0);
  return (Axis){.label = "frequency (Hz)",
                .range = {fmin(log10(LOWEST_HERTZ), top - FEWEST_DECADES), top},
                .logarithmic = TRUE};
}

static double *points_along(Axis axis) {
  return evenly_spaced(POINTS, axis.range.low, (axis.range.high - axis.range.low) / (POINTS - 1));
}

/* The mean of values[bins], which reach half the rate, over the band about 10^position Hz. */
static double complex band_mean(const double complex *values, gsize bins, guint rate,
                                double position) {
  const double centre = pow(10, position) * 2 / rate * (double)(bins - 1);
  const double half_width = exp2(0.5 / SYSIDENT_BANDS_PER_OCTAVE);
  const gsize last = MIN((gsize)lround(centre * half_width), bins - 1);
  const gsize first = MIN((gsize)lround(centre / half_width), last);
  double complex sum = 0;
  for (gsize bin = first; bin <= last; bin++)
    sum += values[bin];
  return sum / (double)(last - first + 1);
}

/* The spectrum, with the delay of the largest tap taken out. */
static double complex *spectrum_of(const Curve *curve, guint taps, guint length) {
  const guint peak = curve_peak(curve, taps);
  g_autofree double *time = g_new0(double, length);
  for (guint lag = 0; lag < taps; lag++)
    time[(lag + length - peak) % length] = curve->values[lag];
  double complex *spectrum = g_new(double complex, length / 2 + 1);
  GstFFTF64 *fft = gst_fft_f64_new((gint)length, FALSE);
  gst_fft_f64_fft(fft, time, (GstFFTF64Complex *)spectrum);
  gst_fft_f64_free(fft);
  return spectrum;
}

/* [curve][POINTS]: the phase of the band's mean, or the level of its mean power. */
static double *smooth(const Curves *curves, guint rate, const double *x, gboolean phase) {
  const guint length = 1U << g_bit_storage(curves->length), bins = length / 2 + 1;
  double *y = g_new(double, (gsize)MAX_CURVES *POINTS);
  for (gsize i = 0; i < curves->count; i++) {
    g_autofree double complex *spectrum = spectrum_of(&curves->curve[i], curves->length, length);
    for (guint bin = 0; bin < bins && !phase; bin++)
      spectrum[bin] *= conj(spectrum[bin]);
    for (gsize k = 0; k < POINTS; k++) {
      const double complex mean = band_mean(spectrum, bins, rate, x[k]);
      y[i * POINTS + k] = phase ? HALF_TURN / G_PI * carg(mean) : 10 * log10(creal(mean));
    }
  }
  return y;
}

void panel_room_gain(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = response_curves(scene);
  g_autofree double *x = points_along(frequency_axis(scene));
  g_autofree double *y = smooth(&curves, scene->rate, x, FALSE);
  Range range = EMPTY_RANGE;
  range_include_all(&range, y, (gsize)curves.count * POINTS);
  range.low = fmax(range.low, range.high - GAIN_RANGE_DB);
  const Plot plot = begin_curves(
      cr, box, "Frequency response, in sixths of an octave", &curves, frequency_axis(scene),
      (Axis){.label = "gain (dB)", .range = range, .least_span = MIN_GAIN_SPAN_DB, .padded = TRUE});
  for (gsize i = 0; i < curves.count; i++)
    plot_curve(&plot, x, y + i * POINTS, POINTS, curves.curve[i].colour);
}

void panel_room_phase(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = response_curves(scene);
  g_autofree double *x = points_along(frequency_axis(scene));
  g_autofree double *y = smooth(&curves, scene->rate, x, TRUE);
  const Plot plot =
      begin_curves(cr, box, "Phase, without the peak's delay", &curves, frequency_axis(scene),
                   (Axis){.label = "degrees", .range = {-HALF_TURN, HALF_TURN}, .padded = TRUE});
  for (gsize i = 0; i < curves.count; i++) {
    double *phase = y + i * POINTS;
    break_at_wraps(phase, POINTS);
    plot_curve(&plot, x, phase, POINTS, curves.curve[i].colour);
  }
}

gboolean has_coherence(const Scene *scene) {
  return scene->model->model.coherence != NULL;
}

void panel_coherence(cairo_t *cr, Box box, const Scene *scene) {
  const sysident_model *model = &scene->model->model;
  const Axis axis = frequency_axis(scene);
  const double step = log10(2) / SYSIDENT_BANDS_PER_OCTAVE;
  g_autofree double *x = evenly_spaced(
      SYSIDENT_COHERENCE_BANDS, axis.range.high - (SYSIDENT_COHERENCE_BANDS - 0.5) * step, step);
  const Plot plot = plot_begin(cr, box, "Coherence", axis,
                               (Axis){.label = "share explained", .range = {0, 1}, .padded = TRUE});
  for (gsize i = 0; i < MIN(model->targets, MAX_CURVES); i++)
    plot_curve(&plot, x, model->coherence + i * SYSIDENT_COHERENCE_BANDS, SYSIDENT_COHERENCE_BANDS,
               canvas_palette(i));
}

void panel_decay(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = response_curves(scene);
  const double step = 1000.0 / scene->rate;
  g_autofree double *x = evenly_spaced(curves.length, curves.first_lag * step, step);
  g_autofree double *y = g_new(double, (gsize)MAX(curves.count, 1) * curves.length);
  for (gsize i = 0; i < curves.count; i++) {
    Curve *curve = &curves.curve[i];
    const double frames = sysident_decay(curve->values, curves.length, y + i * curves.length);
    g_autofree char *name = g_steal_pointer(&curve->label);
    curve->label =
        frames > 0 ? g_strdup_printf("%s: RT60 %.0f ms", name, frames * step) : g_strdup(name);
  }
  for (gsize k = 0; k < (gsize)curves.count * curves.length; k++)
    y[k] = y[k] < -DECAY_RANGE_DB ? NAN : y[k];
  const Plot plot = begin_curves(cr, box, "Energy decay", &curves,
                                 (Axis){.label = "lag (ms)", .range = {x[0], x[curves.length - 1]}},
                                 (Axis){.label = "level (dB)", .range = {-DECAY_RANGE_DB, 1}});
  for (gsize i = 0; i < curves.count; i++)
    plot_curve(&plot, x, y + i * curves.length, curves.length, curves.curve[i].colour);
}
