/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* No converter or resampler cuts off sharply at half the rate, so sound just below that comes back
 * with an alias of its image from just above. As the delay d drifts, in samples, the two turn
 * opposite ways, and beat once for each sample of drift. The taps cannot follow that. So in the
 * highest bands
 *
 *   estimate = (1 + c m) w.x          m = exp(2 pi j d), less its recent mean
 *
 * where a scalar Kalman filter learns each band's c. Without drift m is 0. */
#include "echo/image.h"

/* The variance of c at first, and its process noise a second. */
#define GAIN_PRIOR 0.03F
#define GAIN_NOISE 1e-3F
/* The taps follow a slower beat themselves. */
#define CARRIER_SECONDS 1.0F

enum {
  IMAGE_VECTORS = SI_ECHO_BAND_GROUP / SI_FLOAT_LANES,
};

void si_echo_image_place(si_echo_image *image, si_arena *arena) {
  *image = (si_echo_image){.mean_re = 1};
  image->gain = si_arena_take(arena, IMAGE_VECTORS, sizeof(si_complexes));
  image->variance = si_arena_take(arena, IMAGE_VECTORS, sizeof(si_floats));
  image->regressor = si_arena_take(arena, IMAGE_VECTORS, sizeof(si_complexes));
  for (size_t i = 0; arena->base && i < IMAGE_VECTORS; i++)
    image->variance[i] = si_all(GAIN_PRIOR);
}

void si_echo_image_predict(si_echo_image *image, float delay, si_echo_frame *frame) {
  const float re = cosf(2 * (float)M_PI * delay) - image->mean_re;
  const float im = sinf(2 * (float)M_PI * delay) - image->mean_im;
  image->mean_re += frame->plan->period / CARRIER_SECONDS * re;
  image->mean_im += frame->plan->period / CARRIER_SECONDS * im;
  si_complexes *estimate = frame->estimate + si_echo_vectors(frame->plan) - IMAGE_VECTORS;
  for (size_t i = 0; i < IMAGE_VECTORS; i++) {
    image->regressor[i] = si_times(estimate[i], (si_complexes){si_all(re), si_all(im)});
    estimate[i] = si_add_product(estimate[i], image->gain[i], image->regressor[i]);
  }
}

void si_echo_image_update(si_echo_image *image, const si_echo_frame *frame,
                          const si_floats *variance) {
  for (size_t i = 0; i < IMAGE_VECTORS; i++) {
    const size_t v = si_echo_vectors(frame->plan) - IMAGE_VECTORS + i;
    const si_floats prior =
        si_smaller(image->variance[i] + frame->plan->period * GAIN_NOISE, si_all(GAIN_PRIOR));
    const si_floats noise = variance[v] + frame->residual_echo[v];
    const si_floats weight = prior / (prior * si_power(image->regressor[i]) + noise);
    image->gain[i] = si_add_product(image->gain[i], si_scaled(frame->error[v], weight),
                                    si_conjugate(image->regressor[i]));
    image->variance[i] = weight * noise;
  }
}

void si_echo_image_archive(si_echo_image *image, si_archive *archive) {
  SI_ECHO_ARCHIVE_FLOATS(archive, &image->mean_re, &image->mean_im);
  si_echo_archive_spectra(archive, image->gain, IMAGE_VECTORS, 1, 1);
  si_archive_floats(archive, (float *)image->variance, SI_ECHO_BAND_GROUP);
}
