/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "impulse.h"

#include "audioout.h"
#include "console.h"
#include "result.h"
#include "table.h"

#include <complex.h>
#include <gst/fft/gstfftf64.h>
#include <math.h>
#include <string.h>

/* Enough frequencies that a curve through them is smooth. */
#define LEAST_TRANSFORM 1024
#define TRANSFORM_PER_TAP 4
/* A room's curve is never smooth, and the taps' own number of values holds all of it. */
#define MOST_PADDED_TRANSFORM 16384
#define PATH_COLUMNS 4
#define MOST_SAMPLES SYSIDENT_MAX_EXCERPT
#define DEGREES (180 / G_PI)

static guint paths_of(const Impulse *impulse) {
  return impulse->inputs * impulse->outputs;
}

Impulse *impulse_from_model(const GstSysidentModel *model) {
  const sysident_layout *layout = &model->layout;
  Impulse *impulse = g_new(Impulse, 1);
  *impulse = (Impulse){
      model->rate,   layout->inputs.count, sysident_layout_parts(layout) * layout->outputs.count,
      layout->delay, layout->taps,         NULL};
  const gsize paths = paths_of(impulse);
  impulse->values = g_new(double, paths * impulse->taps);
  for (gsize path = 0; path < paths; path++) {
    const double *taps = layout->is_complex && path
                             ? model->model.coefficients_imag
                             : model->model.coefficients +
                                   path / impulse->inputs * model->model.regressors +
                                   path % impulse->inputs * impulse->taps;
    for (guint tap = 0; tap < impulse->taps; tap++)
      impulse->values[tap * paths + path] = taps[tap];
  }
  return impulse;
}

Impulse *impulse_load(const char *name) {
  const AudioFile file = audio_probe(name);
  const gsize most = MOST_SAMPLES / file.channels;
  gsize taps = most + 1;
  double *values = audio_excerpt(&file, (AudioView){.rate = file.rate}, &taps);
  if (taps > most)
    fail("\"%s\" is too long for a response: the limit is %d samples. The model comes first.", name,
         MOST_SAMPLES);
  Impulse *impulse = g_new(Impulse, 1);
  *impulse = (Impulse){file.rate, 1, file.channels, 0, taps, values};
  return impulse;
}

void impulse_absorb_delay(Impulse *impulse) {
  const gsize paths = paths_of(impulse);
  double *values = g_new0(double, (impulse->delay + impulse->taps) * paths);
  memcpy(values + impulse->delay * paths, impulse->values, impulse->taps * paths * sizeof *values);
  g_free(impulse->values);
  impulse->values = values;
  impulse->taps += impulse->delay;
  impulse->delay = 0;
}

void impulse_free(Impulse *impulse) {
  g_free(impulse->values);
  g_free(impulse);
}

guint impulse_peak(const Impulse *impulse) {
  gsize peak = 0;
  for (gsize i = 0; i < (gsize)impulse->taps * paths_of(impulse); i++)
    if (fabs(impulse->values[i]) > fabs(impulse->values[peak]))
      peak = i;
  return impulse->delay + peak / paths_of(impulse);
}

sysident_convolver *impulse_convolver(const Impulse *impulse) {
  sysident_convolver *convolver = NULL;
  sysident_error error;
  check_status(sysident_convolver_create(impulse->values, impulse->taps, impulse->outputs,
                                         impulse->inputs, &convolver, &error),
               &error);
  return convolver;
}

void impulse_save(const Impulse *impulse, const Output *output) {
  const AudioFile like = {.format = gst_audio_format_get_info(GST_AUDIO_FORMAT_F32),
                          .rate = impulse->rate,
                          .channels = paths_of(impulse)};
  AudioWriter *writer = audio_create(output, &like);
  g_autofree double *silence = g_new0(double, (gsize)impulse->delay *like.channels);
  audio_write(writer, silence, impulse->delay);
  audio_write(writer, impulse->values, impulse->taps);
  audio_finish(writer);
}

static GPtrArray *spectrum_names(const Impulse *impulse) {
  GPtrArray *names = g_ptr_array_new();
  g_ptr_array_add(names, g_strdup("frequency (Hz)"));
  for (guint path = 0; path < paths_of(impulse); path++) {
    g_autofree char *name = paths_of(impulse) == 1
                                ? g_strdup("")
                                : g_strdup_printf(" ch%u to ch%u", path % impulse->inputs,
                                                  impulse->inputs + path / impulse->inputs);
    g_ptr_array_add(names, g_strdup_printf("magnitude%s (dB)", name));
    g_ptr_array_add(names, g_strdup_printf("phase%s (degrees)", name));
    g_ptr_array_add(names, g_strdup_printf("coherence%s", name));
    g_ptr_array_add(names, g_strdup_printf("error%s (dB)", name));
  }
  return names;
}

gsize impulse_bins(const Impulse *impulse) {
  const guint padded =
      CLAMP(TRANSFORM_PER_TAP * impulse->taps, LEAST_TRANSFORM, MOST_PADDED_TRANSFORM);
  return (1U << g_bit_storage(MAX(padded, impulse->taps) - 1)) / 2 + 1;
}

static void fill_cells(double *cells, double complex gain, double coherence, double error) {
  cells[0] = 20 * log10(cabs(gain));
  cells[1] = DEGREES * carg(gain);
  cells[2] = coherence;
  cells[3] = 20 * log10(error);
}

void impulse_save_spectrum(const Impulse *impulse, const sysident_assessment *assessment,
                           const Output *output) {
  const gsize bins = assessment->bins, size = 2 * (bins - 1);
  const gsize paths = paths_of(impulse), width = 1 + PATH_COLUMNS * paths;
  GstFFTF64 *transform = gst_fft_f64_new((gint)size, FALSE);
  g_autofree double *time = g_new0(double, size);
  g_autofree GstFFTF64Complex *spectrum = g_new(GstFFTF64Complex, bins);
  g_autofree double *rows = g_new(double, bins *width);
  for (gsize path = 0; path < paths; path++) {
    /* Wrapping the delay round gives the same values at these frequencies. */
    for (gsize tap = 0; tap < impulse->taps; tap++)
      time[(impulse->delay + tap) % size] = impulse->values[tap * paths + path];
    gst_fft_f64_fft(transform, time, spectrum);
    for (gsize k = 0; k < bins; k++) {
      rows[k * width] = (double)k * impulse->rate / (double)size;
      fill_cells(rows + k * width + 1 + PATH_COLUMNS * path, spectrum[k].r + I * spectrum[k].i,
                 assessment->coherence[path / impulse->inputs * bins + k],
                 assessment->errors[path * bins + k]);
    }
  }
  gst_fft_f64_free(transform);

  Table *table = table_create(output, spectrum_names(impulse));
  for (gsize k = 0; k < bins; k++)
    table_add_row(table, rows + k * width);
  table_finish(table);
}

void impulse_save_iq_spectrum(const sysident_link_assessment *assessment, guint rate, guint delay,
                              double angle, const Output *output) {
  Table *table = table_create(output, spectrum_names(&(Impulse){.inputs = 1, .outputs = 1}));
  for (gsize k = 0; k < assessment->bins; k++) {
    const double cycles = (double)k / (double)assessment->bins - 0.5,
                 *gain = assessment->gains + 2 * k;
    double row[1 + PATH_COLUMNS] = {cycles * rate};
    fill_cells(row + 1, (gain[0] + I * gain[1]) * cexp(I * (angle - 2 * G_PI * cycles * delay)),
               assessment->coherence[k], assessment->errors[k]);
    table_add_row(table, row);
  }
  table_finish(table);
}
