/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The long engine's convolution, on every instruction set, against KISS FFT and the definition. */
#include "kernels/shape.h"
#include "long/agenda.h"
#include "rooms.h"

#include <complex.h>
#include <kiss_fft.h>

typedef struct {
  si_agenda agenda;
  sysident_isa isa;
  size_t bins;
  double *a, *b, *product, *spectrum;
} trial;

static void place(void *object, si_arena *arena) {
  trial *t = object;
  si_agenda_place(&t->agenda, t->isa, t->bins, SI_BLOCK, arena);
  double **arrays[] = {&t->a, &t->b, &t->product, &t->spectrum};
  for (size_t i = 0; i < COUNT_OF(arrays); i++)
    *arrays[i] = si_arena_take(arena, 2 * t->bins, sizeof(double));
}

/* Turning by half a bin makes a cyclic convolution negacyclic. */
static float complex turn(size_t k, size_t size) {
  return (float complex)cexp(I * M_PI * (double)k / (double)size);
}

static double error_against_kiss(const trial *t) {
  const size_t size = 2 * t->bins;
  float complex *a = allocate(4 * size, sizeof *a), *b = a + size, *fa = b + size, *fb = fa + size;
  double *expected = allocate(size, sizeof(double));
  kiss_fft_cfg forward = kiss_fft_alloc((int)size, 0, NULL, NULL);
  kiss_fft_cfg inverse = kiss_fft_alloc((int)size, 1, NULL, NULL);
  for (size_t k = 0; k < size; k++) {
    a[k] = (float)t->a[k] * turn(k, size);
    b[k] = (float)t->b[k] * turn(k, size);
  }
  kiss_fft(forward, (kiss_fft_cpx *)a, (kiss_fft_cpx *)fa);
  kiss_fft(forward, (kiss_fft_cpx *)b, (kiss_fft_cpx *)fb);
  for (size_t k = 0; k < size; k++)
    fa[k] *= fb[k] / (float)size;
  kiss_fft(inverse, (kiss_fft_cpx *)fa, (kiss_fft_cpx *)a);
  for (size_t k = 0; k < size; k++)
    expected[k] = crealf(a[k] * conjf(turn(k, size)));
  const double error = relative_error(t->product, expected, size);
  kiss_fft_free(forward);
  kiss_fft_free(inverse);
  free(expected);
  free(a);
  return error;
}

static double error_against_definition(const trial *t, size_t at) {
  const size_t size = 2 * t->bins;
  double sum = 0;
  for (size_t k = 0; k < size; k++)
    sum += k <= at ? t->a[k] * t->b[at - k] : -t->a[k] * t->b[size + at - k];
  return fabs(sum - t->product[at]) / sqrt((double)size);
}

static void check_size(sysident_isa isa, size_t bins) {
  trial t = {.isa = isa, .bins = bins};
  si_random random = {test_seed(bins)};
  void *memory = NULL;
  if (si_arena_build(place, &t, &memory, NULL) != SYSIDENT_OK)
    abort();
  for (size_t k = 0; k < 2 * bins; k++) {
    t.a[k] = si_random_normal(&random);
    t.b[k] = si_random_normal(&random);
  }
  si_add_spectrum(&t.agenda, bins, t.product, t.a, 2 * bins);
  si_add_spectrum(&t.agenda, bins, t.spectrum, t.b, 2 * bins);
  si_add_task(&t.agenda, si_product_task(t.agenda.kernels->convolve, bins, 0, t.product, 1,
                                         t.product, t.spectrum));
  si_add_inverse(&t.agenda, bins, t.product);
  si_agenda_finish(&t.agenda);
  const double kiss = error_against_kiss(&t);
  const double exact = error_against_definition(&t, 3) + error_against_definition(&t, bins + 17);
  EXPECT(kiss < 1e-5 && exact < 1e-12, "%s, %zu bins: %g from KISS, %g from the definition",
         sysident_isa_name(isa), bins, kiss, exact);
  free(memory);
}

static void convolution_is_right_at_every_size(void) {
  for (sysident_isa isa = SYSIDENT_ISA_BASELINE; isa <= SYSIDENT_ISA_AVX512; isa++)
    for (size_t bins = SI_FEWEST_BINS; bins <= (size_t)8 * SI_SLICE; bins *= 2)
      if (sysident_isa_available(isa))
        check_size(isa, bins);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {TEST_CASE(convolution_is_right_at_every_size)};
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
