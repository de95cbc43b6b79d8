/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "sysident-ident.h"

/* Checks a layout and fills in its default channels. The resolved lists point into `indices`, which
 * has room for layout->channels of them. */
sysident_status si_layout_resolve(const sysident_layout *layout, sysident_layout *resolved,
                                  unsigned *indices, sysident_error *error);
