// The whole tile library, for gfx950 and gfx942. docs/library.md is its guide.
// A rendered file gets only those of these headers that it uses.
// hipsmith: index
#pragma once

#include "../common/scratch.h"
#include "memory/gather.h"
#include "memory/global.h"
#include "memory/shared.h"
#include "memory/shared_sums.h"
#include "memory/shuffled.h"
#include "registers/maps.h"
#include "registers/mma.h"
#include "registers/mx.h"
#include "registers/quantize_rows.h"
#include "registers/reduce.h"
#include "registers/softmax.h"
#include "schedule/pipeline.h"
#include "schedule/register_pipeline.h"
#include "schedule/split.h"
