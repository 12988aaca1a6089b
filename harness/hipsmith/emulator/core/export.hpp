#pragma once

// A function that Python calls through ctypes. Everything else stays hidden in its library.
#define HIPSMITH_EXPORT extern "C" __attribute__((visibility("default")))
