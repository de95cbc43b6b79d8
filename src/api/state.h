/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An identifier's state as bytes: a sysident_model's `state`. */
#pragma once

#include "api/identifier.h"

/* 0 if there is no state. Both calls follow a read of ident->model, which a state is tied to. */
size_t si_state_size(sysident *ident);
void si_state_save(sysident *ident, void *bytes, size_t size);

/* Returns the engine, and any carrier, to the start's arrays. */
void si_state_reset_engine(sysident *ident);

/* Loads the start's state. If that cannot be used, returns false with the identifier reset. */
bool si_state_load(sysident *ident);

/* After a load that succeeded: loads the engine again, and keeps the history and the counts. */
void si_state_reload_engine(sysident *ident);

/* The engine's counts, without what it counted before the state was saved. */
sysident_counts si_state_counts(const sysident *ident);

/* Makes those these, after the engine has gone over frames again. */
void si_state_keep_counts(sysident *ident, sysident_counts counts);
