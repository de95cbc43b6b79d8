/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Backpropagation through time for src/echo/network.c, whose own code makes the forward pass. A
 * name that begins with d is the loss's slope by the value of that name. */
#include "trainer.h"

#include "util/isa.h"
#include "util/random.h"

/* The gates start with memories from a step to about a second. */
#define SLOWEST_GATE (-4.5F)
#define FASTEST_GATE 2.0F
#define FIRST_DEVIATION 0.1

struct trainer_step {
  trainer_rows hidden[SI_ECHO_LAYERS + 1];
  struct {
    trainer_rows mixed, gate, value, state;
    si_echo_row mean;
  } layers[SI_ECHO_LAYERS];
};

const size_t trainer_weight_count = sizeof(si_echo_weights) / sizeof(float);
const size_t trainer_state_bytes = SI_ECHO_LAYERS * sizeof(trainer_rows);
const size_t trainer_step_bytes = sizeof(trainer_step);

void trainer_initialise(si_echo_weights *weights, uint64_t seed) {
  si_random random = {seed};
  for (size_t i = 0; i < trainer_weight_count; i++)
    ((float *)weights)[i] = (float)(FIRST_DEVIATION * si_random_normal(&random));
  for (size_t layer = 0; layer < SI_ECHO_LAYERS; layer++)
    for (size_t i = 0; i < SI_ECHO_UNITS; i++)
      weights->vectors[layer].gate_bias[i] =
          SLOWEST_GATE + (FASTEST_GATE - SLOWEST_GATE) * (float)i / (SI_ECHO_UNITS - 1);
}

static void unpack(const trainer_features stored, si_echo_pooled *features) {
  for (size_t i = 0; i < SI_ECHO_FEATURES; i++)
    for (size_t k = 0; k < SI_ECHO_SPEECH_POOLS; k++)
      features[i].at[k] = TRAINER_FEATURE_STEP * (float)stored[i][k];
}

static si_echo_layer layer_at(const trainer_run *run, size_t t, size_t index) {
  trainer_step *step = run->tape + t;
  return (si_echo_layer){.in = step->hidden[index],
                         .before = t > 0 ? step[-1].layers[index].state : run->states[index],
                         .mixed = step->layers[index].mixed,
                         .gate = step->layers[index].gate,
                         .value = step->layers[index].value,
                         .state = step->layers[index].state,
                         .mean = &step->layers[index].mean,
                         .out = step->hidden[index + 1]};
}

void trainer_forward(const trainer_run *run, float *logits) {
  const uint64_t mode = si_denormals_flush();
  si_echo_pooled features[SI_ECHO_FEATURES];
  for (size_t t = 0; t < run->steps; t++) {
    unpack(run->features[t], features);
    si_echo_network_input(run->weights, run->pools, features, run->tape[t].hidden[0]);
    for (size_t index = 0; index < SI_ECHO_LAYERS; index++) {
      const si_echo_layer layer = layer_at(run, t, index);
      si_echo_network_layer(run->weights, run->pools, index, &layer);
    }
    si_echo_network_output(run->weights, run->pools, run->tape[t].hidden[SI_ECHO_LAYERS],
                           logits + t * run->pools);
  }
  si_denormals_restore(mode);
}

typedef struct {
  trainer_rows dhidden, dstates[SI_ECHO_LAYERS], dgate, dvalue, dmixed;
  si_echo_weights turned; /* the weights, with each layer's matrices transposed */
  si_echo_weights *gradient;
  size_t pools;
} backward_pass;

static si_echo_row *row_of(float *units) {
  return (si_echo_row *)units;
}

static void transpose(si_echo_matrix matrix) {
  for (size_t i = 0; i < SI_ECHO_UNITS; i++)
    for (size_t j = 0; j < i; j++) {
      const float kept = matrix[i][j];
      matrix[i][j] = matrix[j][i];
      matrix[j][i] = kept;
    }
}

static void add_rows(const si_echo_row *rows, size_t count, float *sum) {
  si_echo_row total = *row_of(sum);
  for (size_t k = 0; k < count; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
      total.v[v] += rows[k].v[v];
  *row_of(sum) = total;
}

/* For out = in matrix: dmatrix += in' dout. */
static void add_outer(const si_echo_row *in, const si_echo_row *dout, size_t count,
                      si_echo_matrix dmatrix) {
  const si_echo_strided turned = {(const float *)in, SI_ECHO_UNITS, count, 1, SI_ECHO_UNITS};
  si_echo_product(&turned, dout, row_of(*dmatrix), 1, row_of(*dmatrix));
}

/* Likewise: din += dout matrix'. */
static void add_back(const si_echo_row *dout, size_t count, si_echo_matrix turned,
                     si_echo_row *din) {
  const si_echo_strided left = si_echo_rows(dout, count);
  si_echo_product(&left, row_of(*turned), din, 1, din);
}

static void back_through_relu(backward_pass *pass, const si_echo_row *out) {
  for (size_t k = 0; k < pass->pools; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++)
      pass->dhidden[k].v[v] = SI_WHERE(out[k].v[v] > 0, pass->dhidden[k].v[v], si_all(0));
}

static void back_through_output(backward_pass *pass, const si_echo_row *in, const float *dlogits) {
  for (size_t k = 0; k < pass->pools; k++) {
    pass->gradient->output_bias += dlogits[k];
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++) {
      row_of(pass->gradient->output)->v[v] += dlogits[k] * in[k].v[v];
      pass->dhidden[k].v[v] = dlogits[k] * row_of(pass->turned.output)->v[v];
    }
  }
}

/* From dhidden to dgate and dvalue. dstates goes from this step's to the one before's. */
static void back_through_state(backward_pass *pass, size_t index, const si_echo_layer *layer) {
  const size_t pools = pass->pools;
  si_echo_row *dstate = pass->dstates[index];
  si_echo_row dshared = {0};
  add_rows(pass->dhidden, pools, (float *)&dshared);
  add_rows(&dshared, 1, pass->gradient->vectors[index].bias);
  add_outer(layer->mean, &dshared, 1, pass->gradient->matrices[index].global);
  add_outer(layer->state, pass->dhidden, pools, pass->gradient->matrices[index].local);
  add_back(pass->dhidden, pools, pass->turned.matrices[index].local, dstate);
  const si_echo_row dmean =
      si_echo_row_product(&dshared, row_of(*pass->turned.matrices[index].global), (si_echo_row){0});
  const float share = 1 / (float)pools;
  for (size_t k = 0; k < pools; k++)
    for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++) {
      const si_floats slope = dstate[k].v[v] + share * dmean.v[v];
      const si_floats dvalue = slope * layer->gate[k].v[v];
      pass->dvalue[k].v[v] = dvalue;
      pass->dgate[k].v[v] = dvalue * (layer->value[k].v[v] - layer->state[k].v[v]);
      dstate[k].v[v] = slope - dvalue;
    }
}

static void back_through_neighbours(backward_pass *pass, size_t index, const si_echo_row *in) {
  const size_t reach = si_echo_dilation(index);
  const si_echo_row *dmixed = pass->dmixed;
  for (size_t v = 0; v < SI_ECHO_UNIT_VECTORS; v++) {
    const si_floats below = row_of(pass->turned.vectors[index].below)->v[v];
    const si_floats above = row_of(pass->turned.vectors[index].above)->v[v];
    si_floats dbelow = {0};
    si_floats dabove = {0};
    for (size_t k = 0; k < pass->pools; k++) {
      si_floats slope = pass->dhidden[k].v[v] + dmixed[k].v[v];
      if (k >= reach) {
        dbelow += dmixed[k].v[v] * in[k - reach].v[v];
        slope += above * dmixed[k - reach].v[v];
      }
      if (k + reach < pass->pools) {
        dabove += dmixed[k].v[v] * in[k + reach].v[v];
        slope += below * dmixed[k + reach].v[v];
      }
      pass->dhidden[k].v[v] = slope;
    }
    row_of(pass->gradient->vectors[index].below)->v[v] += dbelow;
    row_of(pass->gradient->vectors[index].above)->v[v] += dabove;
  }
}

static void back_through_layer(backward_pass *pass, size_t index, const si_echo_layer *layer) {
  const size_t pools = pass->pools;
  back_through_relu(pass, layer->out);
  back_through_state(pass, index, layer);
  add_rows(pass->dgate, pools, pass->gradient->vectors[index].gate_bias);
  add_rows(pass->dvalue, pools, pass->gradient->vectors[index].value_bias);
  add_outer(layer->mixed, pass->dgate, pools, pass->gradient->matrices[index].gate);
  add_outer(layer->mixed, pass->dvalue, pools, pass->gradient->matrices[index].value);
  memset(pass->dmixed, 0, sizeof pass->dmixed);
  add_back(pass->dgate, pools, pass->turned.matrices[index].gate, pass->dmixed);
  add_back(pass->dvalue, pools, pass->turned.matrices[index].value, pass->dmixed);
  back_through_neighbours(pass, index, layer->in);
}

static void back_through_input(backward_pass *pass, const trainer_features stored,
                               const si_echo_row *out) {
  si_echo_pooled features[SI_ECHO_FEATURES];
  unpack(stored, features);
  const si_echo_strided left = {(const float *)features, SI_ECHO_FEATURES, pass->pools,
                                SI_ECHO_MOST_POOLS, 1};
  si_echo_row *dinput = row_of(*pass->gradient->input);
  back_through_relu(pass, out);
  add_rows(pass->dhidden, pass->pools, pass->gradient->input_bias);
  si_echo_product(&left, pass->dhidden, dinput, 1, dinput);
}

void trainer_backward(const trainer_run *run, const float *slopes, si_echo_weights *gradient) {
  const uint64_t mode = si_denormals_flush();
  _Alignas(64)
      backward_pass pass = {.turned = *run->weights, .pools = run->pools, .gradient = gradient};
  for (size_t index = 0; index < SI_ECHO_LAYERS; index++) {
    transpose(pass.turned.matrices[index].gate);
    transpose(pass.turned.matrices[index].value);
    transpose(pass.turned.matrices[index].local);
    transpose(pass.turned.matrices[index].global);
  }
  for (size_t t = run->steps; t-- > 0;) {
    back_through_output(&pass, run->tape[t].hidden[SI_ECHO_LAYERS], slopes + t * run->pools);
    for (size_t index = SI_ECHO_LAYERS; index-- > 0;) {
      const si_echo_layer layer = layer_at(run, t, index);
      back_through_layer(&pass, index, &layer);
    }
    back_through_input(&pass, run->features[t], run->tape[t].hidden[0]);
  }
  for (size_t index = 0; index < SI_ECHO_LAYERS; index++)
    memcpy(run->states[index], run->tape[run->steps - 1].layers[index].state, sizeof(trainer_rows));
  si_denormals_restore(mode);
}
