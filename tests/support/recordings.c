/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "recordings.h"

#include "expect.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DATA_VARIABLE "SYSIDENT_DATA"

enum {
  RIFF_HEADER = 12,
  CHUNK_HEADER = 8,
  SINC_LOBES = 32, /* on each side; with a Blackman window, images are 70 dB down */
};

bool have_recordings(void) {
  if (getenv(DATA_VARIABLE))
    return true;
  skip_test(DATA_VARIABLE " is not set");
  return false;
}

static _Noreturn void give_up(const char *name) {
  printf("Bail out! Cannot read %s in $" DATA_VARIABLE "\n", name);
  exit(EXIT_FAILURE);
}

/* The file's bytes, followed by a NUL. */
static char *read_file(const char *name, size_t *size) {
  char path[FILENAME_MAX];
  const char *folder = getenv(DATA_VARIABLE);
  snprintf(path, sizeof path, "%s/%s", folder ? folder : ".", name);
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0)
    give_up(name);
  *size = (size_t)ftell(file);
  rewind(file);
  char *bytes = allocate(*size + 1, 1);
  if (fread(bytes, 1, *size, file) != *size)
    give_up(name);
  fclose(file);
  return bytes;
}

static uint32_t little_endian(const char *bytes, size_t width) {
  uint32_t value = 0;
  for (size_t i = width; i-- > 0;)
    value = value << 8 | (uint8_t)bytes[i];
  return value;
}

static double decode_sample(const char *bytes, size_t width) {
  const union {
    uint32_t bits;
    float value;
  } word = {little_endian(bytes, width)};
  return width == sizeof(float) ? word.value : (int16_t)word.bits / 32768.0;
}

recording load_wav(const char *name, unsigned rate) {
  size_t size;
  char *bytes = read_file(name, &size);
  recording wav = {0};
  size_t width = 0;
  for (size_t at = RIFF_HEADER; at + CHUNK_HEADER <= size && !wav.samples;) {
    const char *body = bytes + at + CHUNK_HEADER;
    const size_t length = little_endian(bytes + at + 4, 4);
    if (memcmp(bytes + at, "fmt ", 4) == 0) {
      wav.rate = little_endian(body + 4, 4);
      width = little_endian(body + 14, 2) / 8;
    } else if (memcmp(bytes + at, "data", 4) == 0 && width && body + length <= bytes + size) {
      wav.length = length / width;
      wav.samples = allocate(wav.length, sizeof(double));
      for (size_t i = 0; i < wav.length; i++)
        wav.samples[i] = decode_sample(body + i * width, width);
    }
    at += CHUNK_HEADER + length + length % 2;
  }
  free(bytes);
  if (!wav.samples)
    give_up(name);
  if (rate == 0 || rate == wav.rate)
    return wav;
  recording converted = resample(&wav, (double)wav.rate / rate);
  free(wav.samples);
  converted.rate = rate;
  return converted;
}

recording load_numbers(const char *name, unsigned skip_lines) {
  size_t size;
  char *text = read_file(name, &size);
  recording numbers = {.samples = allocate(size, sizeof(double)), .rate = 1};
  char *at = text;
  for (; *at && skip_lines; at++)
    skip_lines -= *at == '\n' || (*at == '\r' && at[1] != '\n');
  while (*at) {
    char *end;
    numbers.samples[numbers.length] = strtod(at, &end);
    numbers.length += end != at;
    at = end == at ? at + 1 : end;
  }
  free(text);
  return numbers;
}

/* Interpolated from a table, whose error is 120 dB down. */
static double windowed_sinc(double x) {
  enum {
    PER_LOBE = 1024,
    POINTS = SINC_LOBES * PER_LOBE + 2
  };
  static double table[POINTS];
  for (int i = POINTS - 1; table[0] == 0; i--) {
    const double angle = M_PI * i / PER_LOBE;
    const double c = cos(angle / SINC_LOBES);
    table[i] = i == 0 ? 1 : sin(angle) / angle * (0.34 + 0.5 * c + 0.16 * c * c);
  }
  const double place = fabs(x) * PER_LOBE;
  const int i = (int)place;
  return table[i] + (place - i) * (table[i + 1] - table[i]);
}

recording resample(const recording *signal, double step) {
  const double stretch = fmax(step, 1);
  const double reach = SINC_LOBES * stretch;
  recording out = {.length = (size_t)((double)signal->length / step), .rate = signal->rate};
  out.samples = allocate(out.length, sizeof(double));
  for (size_t k = 0; k < out.length; k++) {
    const double centre = (double)k * step;
    const size_t end = (size_t)fmin(centre + reach + 1, (double)signal->length);
    for (size_t i = (size_t)ceil(fmax(centre - reach, 0)); i < end; i++)
      out.samples[k] += signal->samples[i] * windowed_sinc(((double)i - centre) / stretch);
    out.samples[k] /= stretch;
  }
  return out;
}
