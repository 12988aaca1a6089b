// Placement new for the device, as clang's wrapper of <new> has it.
#pragma once

#include <hipsmith/attributes.h>

HIPSMITH_DEVICE void* operator new(size_t, void* place) noexcept { return place; }
HIPSMITH_DEVICE void* operator new[](size_t, void* place) noexcept { return place; }
HIPSMITH_DEVICE void operator delete(void*, void*) noexcept {}
HIPSMITH_DEVICE void operator delete[](void*, void*) noexcept {}
