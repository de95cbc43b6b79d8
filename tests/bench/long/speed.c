/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times rlsident on whole rooms at default settings, beside the exact peer at 1024 taps. */
#include "bench.h"
#include "rooms.h"

#include <stdio.h>

enum {
  PEER_TAPS = 1024,
  BUFFER = RATE / 100,
  FEWEST_FRAMES = 60 * RATE,
  LENGTHS = 8, /* of the response, in the stream */
};

/* The whole stream counts, but for its first buffer. */
static void time_room(unsigned taps, double peer) {
  const size_t frames =
      LENGTHS * (size_t)taps > FEWEST_FRAMES ? LENGTHS * (size_t)taps : FEWEST_FRAMES;
  room r = room_with_noise(taps, frames / BUFFER * BUFFER, taps);
  const workload w = {r.s, BUFFER, r.s.length - BUFFER, 1};
  const struct {
    const char *name;
    job j;
  } runs[] = {{"defaults", {.format = "F32LE", .any_engine = true}},
              {"no reports", {.format = "F32LE", .any_engine = true, .report_every = UINT32_MAX}}};
  for (size_t i = 0; i < COUNT_OF(runs); i++) {
    double worst = 0;
    const double time = time_element(&runs[i].j, taps, w, &worst);
    printf("| %u | %s | %.0f | %.0f | %.1f%% | %.1f |\n", taps, runs[i].name, time, peer / time,
           time * RATE / 1e7, worst);
  }
  room_free(&r);
}

int main(void) {
  const unsigned lengths[] = {1500, 16384, 65536, SYSIDENT_MAX_LONG_REGRESSORS};
  const double peer = time_peers(PEER_TAPS);
  setvbuf(stdout, NULL, _IONBF, 0);
  printf("The peer takes %.0f ns a frame at %d taps.\n\n", peer, PEER_TAPS);
  puts("| Taps | Run | ns a frame | Times the peer | Of a core | 99.9% over median |");
  puts("|---|---|---|---|---|---|");
  for (size_t i = 0; i < COUNT_OF(lengths); i++)
    time_room(lengths[i], peer);
  return 0;
}
