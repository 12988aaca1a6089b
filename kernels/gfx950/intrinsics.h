// Every wrapper of an instruction in cdna/, for a template that is written for gfx950 alone.
#pragma once

#include "../cdna/lds.h"
#include "../cdna/math.h"
#include "../cdna/mfma.h"
#include "../cdna/narrow.h"

namespace gfx950 {

using namespace cdna;

}  // namespace gfx950
