/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shape of the post-filter's network. network.c has the equations that these letters are from.
 */
#pragma once

enum {
  SI_ECHO_UNITS = 32,
  SI_ECHO_FEATURES = SI_ECHO_UNITS, /* so that every matrix is square */
  SI_ECHO_LAYERS = 3,
};

typedef float si_echo_units[SI_ECHO_UNITS];
typedef si_echo_units si_echo_matrix[SI_ECHO_UNITS]; /* [from][to] */

typedef struct {
  si_echo_matrix input; /* W */
  struct {
    si_echo_matrix gate, value, local, global; /* A, B, C, D */
  } matrices[SI_ECHO_LAYERS];
  struct {
    si_echo_units below, above;                /* p, q */
    si_echo_units gate_bias, value_bias, bias; /* a, b, c */
  } vectors[SI_ECHO_LAYERS];
  si_echo_units input_bias, output; /* w, u */
  float output_bias;                /* u0 */
} si_echo_weights;

/* The trainer sees the weights as one list. */
typedef union {
  _Alignas(64) float list[sizeof(si_echo_weights) / sizeof(float)];
  si_echo_weights named;
} si_echo_weight_list;

extern const si_echo_weight_list si_echo_trained;
