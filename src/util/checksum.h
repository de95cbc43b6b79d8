/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells damaged bytes from sound ones: FNV-1a over 64-bit words, with the high half folded down so
 * that every bit reaches every other. A change within one word always shows. */
#pragma once

#include "util/archive.h"

#define SI_CHECKSUM_START UINT64_C(0xcbf29ce484222325)

uint64_t si_checksum_word(uint64_t sum, uint64_t word);

/* Ends an archive that is measured or saved with the checksum of all before it. */
void si_checksum_append(si_archive *archive);

/* An archive that loads what came before the checksum. It has failed if that is wrong. */
si_archive si_checksum_open(const void *bytes, size_t size);
