/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Passes arrays of bands to an archive, two floats to a word, in an order that does not depend on
 * the width of a vector. */
#pragma once

#include "echo/bands.h"
#include "util/archive.h"

/* One value for each band. */
SI_ECHO_LOCAL void si_echo_archive_reals(si_archive *archive, si_floats *values,
                                         const si_echo_plan *plan);

/* The first `count` of each row of values[vectors][stride]. */
SI_ECHO_LOCAL void si_echo_archive_spectra(si_archive *archive, si_complexes *values,
                                           size_t vectors, size_t stride, size_t count);

/* values[vectors][bass_terms], of which each vector uses its own number of terms. */
SI_ECHO_LOCAL void si_echo_archive_terms(si_archive *archive, si_complexes *values,
                                         const si_echo_plan *plan);

/* Single floats, each named by a pointer. */
#define SI_ECHO_ARCHIVE_FLOATS(archive, ...)                                                       \
  si_echo_archive_each(archive, (float *const[]){__VA_ARGS__, NULL})
SI_ECHO_LOCAL void si_echo_archive_each(si_archive *archive, float *const *values);
