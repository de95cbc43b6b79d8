/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "sysident-ident.h"

/* Checks the settings that are neither layout nor tuning, against the resolved layout. *start is
 * the model to start from, with 0 modes if there is none; it points into the settings. */
sysident_status si_settings_check(const sysident_settings *settings, const sysident_layout *layout,
                                  sysident_model *start, sysident_error *error);
