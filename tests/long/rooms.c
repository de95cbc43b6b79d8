/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rooms.h"

#include "kernels/shape.h"
#include "long/agenda.h"

room room_new(size_t taps, size_t length, uint64_t run) {
  room r = {taps, .s = stream_new(length, 2), .random = {test_seed(run)}};
  r.response = fading_response(taps, ROOM_FALL_DB, &r.random);
  return r;
}

void room_free(room *r) {
  free(r->response);
  free(r->s.frames);
}

room room_with_noise(size_t taps, size_t length, uint64_t run) {
  room r = room_new(taps, length, run);
  add_noise(r.s, 0, 1, 0, &r.random);
  record(&r, ROOM_NOISE);
  return r;
}

void play_sweep(room *r) {
  const double length = (double)(r->s.length - r->taps), growth = 9 * M_LN2 / length;
  for (size_t t = 0; t < r->s.length - r->taps; t++)
    *stream_at(r->s, t, 0) = M_SQRT2 * sin(M_PI / 512 * expm1(growth * (double)t) / growth);
}

void record(room *r, double noise) {
  add_convolved(r->s, 0, 1, r->response, r->taps, 0, r->s.length);
  add_noise(r->s, 1, noise, 0, &r->random);
}

typedef struct {
  si_agenda agenda;
  size_t bins;
  double *signal, *filter;
} convolution;

static void place(void *object, si_arena *arena) {
  convolution *c = object;
  si_agenda_place(&c->agenda, SYSIDENT_ISA_BASELINE, c->bins, SI_BLOCK, arena);
  c->signal = si_arena_take(arena, 2 * c->bins, sizeof(double));
  c->filter = si_arena_take(arena, 2 * c->bins, sizeof(double));
}

/* The engine's own transform, which test-transform.c checks by other means. */
void add_convolved(stream s, unsigned from, unsigned to, const double *response, size_t taps,
                   size_t first, size_t end) {
  convolution c = {.bins = SI_FEWEST_BINS};
  void *memory = NULL;
  while (2 * c.bins < end + taps)
    c.bins *= 2;
  if (si_arena_build(place, &c, &memory, NULL) != SYSIDENT_OK)
    abort();
  for (size_t t = 0; t < end; t++)
    c.signal[t] = *stream_at(s, t, from);
  si_add_forward(&c.agenda, c.bins, c.signal);
  si_add_spectrum(&c.agenda, c.bins, c.filter, response, taps);
  si_add_task(&c.agenda, si_product_task(c.agenda.kernels->convolve, c.bins, 0, c.signal, 1,
                                         c.signal, c.filter));
  si_add_inverse(&c.agenda, c.bins, c.signal);
  si_agenda_finish(&c.agenda);
  for (size_t t = first; t < end; t++)
    *stream_at(s, t, to) += c.signal[t];
  free(memory);
}

sysident_settings long_settings(unsigned channels, size_t taps) {
  sysident_settings settings = settings_for(channels, (unsigned)taps);
  settings.engine = SYSIDENT_ENGINE_LONG;
  return settings;
}

double misalignment_db(const double *taps, const double *response, size_t count) {
  return 20 * log10(relative_error(taps, response, count));
}

double final_misalignment_db(const sysident_settings *settings, const room *r) {
  sysident *ident = create(settings);
  learn(ident, r->s);
  const double db = misalignment_db(sysident_read_model(ident)->coefficients, r->response, r->taps);
  sysident_destroy(ident);
  return db;
}

static double dot(const double *a, const double *b, size_t count) {
  double sum = 0;
  for (size_t k = 0; k < count; k++)
    sum += a[k] * b[k];
  return sum;
}

/* The lower triangle of X'X, and X'y as one more row. */
static void form_equations(const room *r, double *rows) {
  const size_t n = r->taps, length = r->s.length;
  for (size_t i = 0; i < n; i++) {
    double *row = rows + i * n;
    for (size_t t = i; t < length; t++) {
      row[0] += *stream_at(r->s, t, 0) * *stream_at(r->s, t - i, 0);
      rows[n * n + i] += *stream_at(r->s, t, 1) * *stream_at(r->s, t - i, 0);
    }
    for (size_t j = 1; j <= i; j++)
      row[j] = rows[(i - 1) * n + j - 1] -
               *stream_at(r->s, length - i, 0) * *stream_at(r->s, length - j, 0);
  }
}

double batch_misalignment_db(const room *r) {
  const size_t n = r->taps;
  double *rows = allocate((n + 1) * n, sizeof(double)), *taps = rows + n * n;
  form_equations(r, rows);
  for (size_t i = 0; i <= n; i++)
    for (size_t j = 0; j <= i && j < n; j++) {
      const double left = rows[i * n + j] - dot(rows + i * n, rows + j * n, j);
      rows[i * n + j] = i == j ? sqrt(left) : left / rows[j * n + j];
    }
  for (size_t i = n; i-- > 0;) {
    taps[i] /= rows[i * n + i];
    for (size_t j = 0; j < i; j++)
      taps[j] -= rows[i * n + j] * taps[i];
  }
  const double db = misalignment_db(taps, r->response, n);
  free(rows);
  return db;
}

double coverage(const sysident_model *model, const double *response) {
  const size_t count = (size_t)model->targets * model->regressors;
  size_t covered = 0;
  for (size_t k = 0; k < count; k++)
    covered += fabs(model->coefficients[k] - response[k]) <= 1.96 * model->std_errors[k];
  return (double)covered / (double)count;
}
